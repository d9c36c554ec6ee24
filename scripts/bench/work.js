// Counts what native code is asked to do: calls, allocations, bytes, and the arithmetic that each kernel's method
// cannot avoid. Floors are made of these counts, and tests use them in place of a clock.
import { addon } from '../../dist/addon/addon.js';

/**
 * @typedef {Record<string, any>} Named a native call's arguments
 * @typedef {{ flops: number, bytes: number, cache: number }} Rates
 * @typedef {{ name: string, flops: number, bytes: number }} Call
 */

/** The arguments that each handle was made from. @type {WeakMap<object, Named>} */
const origins = new WeakMap();
const about = (/** @type {object} */ handle) => origins.get(handle) ?? {};
const lengthOf = (/** @type {any} */ array) => array.length ?? about(array).length ?? 0;
const total = (/** @type {number[]} */ values) => values.reduce((a, b) => a + b, 0);

/** For each filter of a dictionary, its half size and its parts. @param {Named} dictionary */
const filtersOf = ({ bands }) =>
  Array.from({ length: bands.length / 3 }, (_, i) => bands.subarray(3 * i)).flatMap(([half, count]) =>
    Array.from({ length: count }, () => ({ half, parts: count > 1 ? 2 : 1 })),
  );

/** One split-radix transform for each image and filter. @param {Named} call @param {unknown} images */
function transforms({ bank }, images) {
  const { width, height } = about(bank);
  const parts = total(filtersOf(about(bank)).map(({ parts }) => parts));
  return 2 * lengthOf(images) * parts * Math.log2(width * height);
}

/** Each wavelet's square on the image. @param {Named} dictionary @param {Int32Array} wavelets */
function windowsOf(dictionary, wavelets) {
  const filters = filtersOf(dictionary);
  return Array.from({ length: wavelets.length / 3 }, (_, i) => {
    const [filter, y, x] = wavelets.subarray(3 * i);
    const { half, parts } = filters[filter];
    const [top, bottom] = [Math.max(y - half, 0), Math.min(y + half + 1, dictionary.height)];
    return {
      parts,
      top,
      bottom,
      left: Math.max(x - half, 0),
      right: Math.min(x + half + 1, dictionary.width),
    };
  });
}

/** @param {ReturnType<typeof windowsOf>} windows */
const tapsOf = (windows) => total(windows.map((w) => w.parts * (w.bottom - w.top) * (w.right - w.left)));

/** @param {Named} call */
function poses({ bank, images, wavelets, shift }) {
  const count = lengthOf(images) / about(bank).width / about(bank).height;
  return 2 * count * tapsOf(windowsOf(about(bank), wavelets)) * (shift > 0 ? 3 * (2 * shift + 1) : 1);
}

/** The entries of G below its diagonal that are not zero, and the products that make them. @param {Named} basis */
function gramOf(basis) {
  if (basis.gram) return basis.gram;
  const [windows, gram] = [windowsOf(basis, basis.wavelets), (basis.gram = { entries: 0, products: 0 })];
  for (const [i, a] of windows.entries()) {
    for (let j = 0; j < i; j++) {
      const b = windows[j];
      const rows = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
      const columns = Math.min(a.right, b.right) - Math.max(a.left, b.left);
      if (rows <= 0 || columns <= 0) continue;
      gram.entries += a.parts * b.parts;
      gram.products += a.parts * b.parts * rows * columns;
    }
  }
  return gram;
}

/** Images to or from responses, in float64. @param {Named} call */
function spanning({ basis, images }) {
  const own = about(basis);
  return (8 * tapsOf(windowsOf(own, own.wavelets)) * images.length) / own.width / own.height;
}

/** Two triangular solves in float64, without the factor, which may have been kept. @param {Named} call */
const solves = ({ system, count, width }) => 8 * about(about(system).pattern).cost[0] * count * width;

/** @param {Named} call */
const anchorsOf = ({ maps, rows, columns, channels, height, width }) =>
  (lengthOf(maps) / rows / columns / channels) * height * width;

/** Float32 operations. One in float64 counts twice. @type {Record<string, (call: Named) => number>} */
const FLOPS = {
  respond: (call) => transforms(call, call.images),
  superpose: (call) => transforms(call, call.images),
  measure: (call) => transforms(call, call.images),
  survey: (call) => transforms(call, call.images),
  pull: (call) => 2 * transforms(call, call.images),
  leapfrog: (call) => 2 * (call.steps + 1) * transforms(call, call.positions),
  transition: (call) => FLOPS.leapfrog(call),
  sweep: poses,
  pool: poses,
  createBasis: (call) => 4 * gramOf(call).products,
  project: spanning,
  synthesize: (call) => spanning(call) / (call.key ? 1 : 2),
  anneal({ sampler, schedule, weights, logWeights }) {
    const steps = total([...schedule].filter((_, i) => i % 3 === 2));
    const { entries } = gramOf(about(about(sampler).basis));
    return logWeights.length * ((2 * entries * schedule.length) / 3 + 8 * steps * weights.length);
  },
  extract({ bands, maps, floors }) {
    let taps = 0;
    for (let at = 0; at < bands.length; at += 2 + bands[at + 1])
      taps += bands[at] ** 2 * total([...bands.subarray(at + 2, at + 2 + bands[at + 1])]);
    return (4 * taps * lengthOf(maps)) / floors.length;
  },
  scan: (call) => 2 * call.weights.length * anchorsOf(call),
  correlate: (call) => 2 * lengthOf(call.weights) * anchorsOf(call),
  warp: ({ windows }) => 16 * windows.length,
  multiply: ({ a, b, depth, product }) => (a === b ? 1 : 2) * depth * product.length,
  solve: ({ matrices, values, size, half }) =>
    size * ((2 * matrices.length) / 3 + (half ? 2 : 4) * values.length),
  condition: solves,
  krige: solves,
  divide: solves,
  accumulate: ({ fields, columns }) => 4 * fields.length * columns,
};

/** @type {[name: string, named: Named][] | undefined} */
let log;
const live = new Set();
const native = /** @type {Record<string, any>} */ (/** @type {unknown} */ (addon()));
for (const [name, operation] of Object.entries(native)) {
  if (typeof operation !== 'function' || name === 'cudaStatus') continue;
  native[name] = (/** @type {Named} */ named) => {
    const result = operation(named);
    if (name === 'dispose') live.delete(named);
    else log?.push([name, lightened(named)]);
    if (!name.startsWith('create')) return result;
    const kept = lightened(named);
    return result.then((/** @type {object} */ handle) => {
      origins.set(handle, kept);
      if (log) live.add(handle);
      return handle;
    });
  };
}

/** Keeps only the sizes of large arrays, so that counting does not hold their memory. @param {Named} named */
function lightened(named) {
  const light = new Map();
  const SHAPES = ['bands', 'wavelets', 'schedule', 'cost'];
  return Object.fromEntries(
    Object.entries(named).map(([key, value]) => {
      if (!ArrayBuffer.isView(value) || SHAPES.includes(key)) return [key, value];
      if (!light.has(value)) light.set(value, { length: lengthOf(value), byteLength: value.byteLength });
      return [key, light.get(value)];
    }),
  );
}

/**
 * Runs some work, of which there must be no other at the time. `leaked` counts the handles that it did not dispose.
 * @template T @param {() => Promise<T>} work
 */
export async function counted(work) {
  const own = (log = /** @type {[string, Named][]} */ ([]));
  live.clear();
  const result = await work().finally(() => (log = undefined));
  const calls = own.map(([name, named]) => {
    // A window reads only its own part of an image.
    const arrays =
      name === 'warp' ? [named.windows] : Object.values(named).filter((value) => typeof value === 'object');
    const bytes = total([...new Set(arrays)].map((array) => array.byteLength ?? 4 * lengthOf(array)));
    return { name, flops: FLOPS[name]?.(named) ?? 0, bytes };
  });
  return {
    result,
    calls,
    flops: total(calls.map(({ flops }) => flops)),
    bytes: total(calls.map(({ bytes }) => bytes)),
    allocated: 4 * total(own.map(([name, { length }]) => (name === 'createArray' ? length : 0))),
    leaked: live.size,
  };
}

/** Seconds, if each call ran at the machine's peak, and only what passes its cache came from memory. @param {Call[]} calls @param {Rates} rates */
export const floorOf = (calls, rates) =>
  total(calls.map(({ flops, bytes }) => Math.max(flops / rates.flops, (bytes - rates.cache) / rates.bytes)));
