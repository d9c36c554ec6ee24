// A few milliseconds of every kernel on made-up data, so that two back ends can be compared.
import { randomKey } from '../../addon/random.js';
import { dot } from '../../core/arrays.js';
import { DeviceError } from '../../core/errors.js';
import type { Backend } from './backend.js';
import { callMorph, MAP_CHANNELS, MAP_REACH, SUMS } from './morph.js';
import type { Filters } from './types.js';

export type Results = Record<string, ArrayLike<number>>;

/** Neither side divides a tile or a vector. */
const SIZE = { width: 19, height: 11 };
const PIXELS = SIZE.width * SIZE.height;
const HALF = 2;
const SIDE = 2 * HALF + 1;
/** Sixteen pairs and one round filter. */
const CHANNELS = 33;
const TOLERANCE = 1e-3;

const tabulate = (length: number, value: (i: number) => number): Float32Array =>
  new Float32Array(length).map((_, i) => value(i));
const jumble = (length: number, gain: number): Float32Array =>
  tabulate(length, (i) => gain * Math.sin(0.7 * i * i + 1));

/** Plane waves, and one round blob: the least that has the symmetry of real filters. */
function tapAt(index: number): number {
  const channel = Math.floor(index / SIDE ** 2);
  const dy = (Math.floor(index / SIDE) % SIDE) - HALF;
  const dx = (index % SIDE) - HALF;
  if (channel === CHANNELS - 1) return Math.exp(-(dy * dy + dx * dx)) / 2;
  const angle = (Math.PI * (channel >> 1)) / 16;
  return (channel % 2 === 0 ? Math.cos : Math.sin)(1.3 * (dy * Math.cos(angle) + dx * Math.sin(angle))) / 4;
}

function probeFilters(): Filters {
  const bands = [16, 1].map((filters) => ({ half: HALF, filters, margin: 1 }));
  return {
    bands,
    taps: () => Promise.resolve(tabulate(CHANNELS * SIDE ** 2, tapAt)),
    count: 17,
    channels: CHANNELS,
    partsOf: (k) => (k < 16 ? 2 : 1),
  };
}

async function probeFeatures(backend: Backend): Promise<Results> {
  using taps = await backend.upload(jumble(3 * 32, 1));
  const filters = {
    bands: Int32Array.of(2, 2, 2, 1),
    taps,
    floors: Float32Array.of(0.1),
    inset: 1,
    radius: 1,
  };
  const maps = { rows: 2, columns: 4, channels: 16, data: new Float32Array(2 * 4 * 16) };
  await backend.extract(jumble(10 * 18, 1), filters, maps);
  const matchers = {
    terms: Int32Array.of(3, 0, 1, 9, -1, 0, 15, 0, 0),
    weights: jumble(3, 1),
    starts: Int32Array.of(0, 2, 3),
  };
  const windows = { windowRows: 1, windowColumns: 3, weights: jumble(48, 1), origins: Int32Array.of(0, 0) };
  const anchors = { top: 0, left: -1, height: 3, width: 5 };
  return {
    extract: maps.data,
    scan: await backend.scan(maps, matchers, anchors, 2),
    correlate: await backend.scan(maps, windows, anchors),
  };
}

/** Enough wavelets for G and its factor to have several panels. */
async function probeSampler(backend: Backend): Promise<Results> {
  const wavelets = Array.from({ length: 18 }, (_, i) => ({
    filter: (5 * i) % 17,
    y: 2 + 3 * (i % 3),
    x: 1 + i,
  }));
  using basis = await backend.createBasis(probeFilters(), SIZE, wavelets);
  using sampler = await backend.createSampler(basis);
  const { size } = sampler;
  const count = 4;
  const out = {
    responses: new Float32Array(count * size),
    acceptance: new Float32Array(count),
    logWeights: new Float64Array(count),
    sums: new Float64Array(size),
    squares: new Float64Array(size),
    signs: new Uint32Array(size),
  };
  const start = { key: randomKey(0, 0), firstChain: 0, offsets: jumble(count * size, 2) };
  await sampler.anneal({
    weights: jumble(size, 0.5),
    schedule: Float32Array.of(1, 0.3, 5),
    ...start,
    ...out,
  });
  return {
    anneal: [...out.responses, ...out.logWeights],
    tally: [...out.sums, ...out.squares],
    precondition: await sampler.precondition(
      out.signs,
      count,
      new Float32Array(size).fill(10),
      jumble(size, 1),
    ),
  };
}

async function probeCorrespondence(backend: Backend): Promise<Results> {
  const side = 4;
  const length = side * side * MAP_CHANNELS;
  const mixing = tabulate(side * side, (i) => 0.1 + 0.05 * (i % 5));
  const common = { backend, rows: side, columns: side, down: mixing, across: mixing };
  using maps = await backend.createArray(2 * length);
  using smooth = await backend.createArray(2 * length);
  using mean = await backend.createArray(length);
  const taps = jumble(4 * MAP_REACH ** 2 * MAP_CHANNELS, 0.1);
  await callMorph('describe', { ...common, images: jumble(4 * side * side, 1), taps, views: 2, maps });
  await callMorph('smoothMaps', { ...common, from: maps, to: smooth });
  const sums = new Float32Array(3 * side * side * SUMS);
  const trials = Int32Array.of(0, 0, 1, 0);
  await callMorph('match', { ...common, maps, trials, warps: jumble(4 * side * side, 0.05), mean, sums });
  return { describe: await maps.read(), smoothMaps: await smooth.read(), match: sums };
}

export async function probe(backend: Backend): Promise<Results> {
  const filters = probeFilters();
  const key = randomKey(0, 0);
  const wavelets = [3, 16, 15].map((filter, i) => ({ filter, y: 4 + i, x: 7 + 2 * i }));
  using bank = await backend.createBank(filters, SIZE);
  using image = await backend.upload(jumble(PIXELS, 1));
  using weights = await backend.upload(jumble(CHANNELS * PIXELS, 0.001).map(Math.abs));
  using moments = await backend.createArray(weights.length);

  const respond = new Float32Array(weights.length);
  const superpose = new Float32Array(PIXELS);
  await bank.respond(image, respond);
  await bank.superpose(respond, superpose);
  const survey = [(await bank.survey(image, 1, 1)).at(0)?.score ?? 0];
  const pool = await bank.pool(image, 1, wavelets);
  const sweep = [...(await bank.sweep(image, 1, wavelets, 0, 2)), ...(await image.read())];

  await bank.randomize(image, key, 0);
  const moved = await bank.transition(image, weights, {
    beta: 1,
    stepSize: 0.1,
    steps: 1,
    mass: 1,
    key,
    firstChain: 0,
    step: 1,
  });
  await bank.measure(image, 0, 1, moments);
  const gap = await bank.ascend(weights, weights, moments, new Float32Array(CHANNELS).fill(0.001), 0.1);

  const dense = {
    transition: await image.read(),
    potential: moved.potentials,
    measure: [gap],
    ascend: await weights.read(),
  };
  return {
    respond,
    superpose,
    survey,
    pool,
    ...(await probeFeatures(backend)),
    sweep,
    ...dense,
    sumRows: await backend.sumRows(image, SIZE.width, { groups: 2 }),
    sumSquares: [await image.energy()],
    ...(await probeSampler(backend)),
    ...(await probeCorrespondence(backend)),
  };
}

/** What plain float64 sums give for the probe's convolutions. */
export function directResults(): Results {
  const image = jumble(PIXELS, 1);
  const taps = tabulate(CHANNELS * SIDE ** 2, tapAt);
  const respond = new Float64Array(CHANNELS * PIXELS);
  const superpose = new Float64Array(PIXELS);
  const overTaps = (visit: (response: number, pixel: number, tap: number) => void): void => {
    for (let i = 0; i < respond.length; i++) {
      for (let t = 0; t < SIDE ** 2; t++) {
        const y = Math.floor((i % PIXELS) / SIZE.width) + Math.floor(t / SIDE) - HALF;
        const x = (i % SIZE.width) + (t % SIDE) - HALF;
        if (y >= 0 && y < SIZE.height && x >= 0 && x < SIZE.width) {
          visit(i, y * SIZE.width + x, taps[Math.floor(i / PIXELS) * SIDE ** 2 + t]);
        }
      }
    }
  };
  overTaps((i, pixel, tap) => (respond[i] += tap * image[pixel]));
  overTaps((i, pixel, tap) => (superpose[pixel] += tap * respond[i]));
  return { respond, superpose };
}

/** Returns the largest relative error, or throws, naming the first kernel that is wrong. */
export function compare(results: Results, reference: Results): number {
  const errors = Object.entries(reference).map(([kernel, expected]) => {
    const difference = Float64Array.from(expected, (value, i) => results[kernel][i] - value);
    const error = Math.sqrt(dot(difference, difference) / dot(expected, expected));
    if (error <= TOLERANCE) return error;
    throw new DeviceError(
      `its ${kernel} kernel gave a wrong result (relative error ${error.toPrecision(2)}). ` +
        'Rebuild the package, and if that does not help, report it with the output of: sparse-frame doctor',
    );
  });
  return Math.max(...errors);
}
