// How a probabilistic PCA model is stored. docs/model-files.md describes the arrays.
import * as z from 'zod/mini';
import { padded } from '../algebra/native.js';
import { messageOf } from '../../core/errors.js';
import { between, flag, whole } from '../../core/options.js';
import { encodeArchive, entriesOf, type Archive } from '../../files/archive.js';
import type { NdArray } from '../../files/npy.js';
import { cellCount } from '../data/grid.js';
import { fieldLimits } from '../data/limits.js';
import { checkGrid } from '../data/source.js';
import { Space } from '../data/space.js';
import { matrixOf, pad } from '../../core/matrices.js';
import { FEATURES } from '../selection/calibration.js';
import { cellsOf, type State } from './state.js';

const positive = between(Number.MIN_VALUE, Number.MAX_VALUE);
const notNegative = between(0, Number.MAX_VALUE);
const numbers = z.array(z.number());
const covariances = z.array(
  z.object({
    variance: positive,
    range: positive,
    stiffness: notNegative,
    anisotropy: positive,
    skew: positive,
    station: positive,
    noise: notNegative,
  }),
);
const kernel = z
  .array(z.object({ weight: between(0, 1), timescale: positive, smooth: flag, period: notNegative }))
  .check(
    z.maxLength(1024),
    z.refine((terms) => terms.reduce((sum, { weight }) => sum + weight, 0) < 1),
  );
/** JSON has no infinities. */
const bound = z.nullable(z.number());
const settingsSchema = z.object({
  residual: z.enum(['isotropic', 'diagonal', 'spatial']),
  rank: whole(0, fieldLimits.rank),
  geographic: flag,
  log: flag,
  timeStep: notNegative,
  variables: z.array(
    z.object({
      name: z.string(),
      units: z.optional(z.string()),
      centre: z.number(),
      bounds: z.optional(z.tuple([bound, bound])),
    }),
  ),
  // Files of format 1 lack these five.
  angles: z.optional(
    z.array(z.object({ variable: whole(0, fieldLimits.variables), start: z.number(), turn: positive })),
  ),
  screens: z.optional(flag),
  covariates: z.optional(z.array(z.object({ name: z.string(), centre: z.number(), spread: positive }))),
  slopes: z.optional(z.array(z.object({ name: z.string(), centre: z.number(), slope: z.number() }))),
  cycles: z.optional(z.object({ periods: z.array(positive), frequencies: z.array(positive) })),
  stations: z.array(z.tuple([z.number(), z.number()])),
  timescales: z.array(notNegative),
  penalty: z.array(notNegative),
  textures: covariances,
  refinement: z.optional(
    z.object({
      textures: z.optional(covariances),
      strengths: z.array(positive),
      calibrations: z.array(numbers.check(z.minLength(4), z.maxLength(FEATURES))),
      persistence: z.optional(z.object({ joint: flag, kernel, noiseKernel: kernel, order: whole(1, 256) })),
      coherence: z.optional(between(0, 1)),
    }),
  ),
});
const summarySchema = z.object({
  steps: z.number(),
  observations: z.number(),
  /** Each component's share of the variance about the mean. */
  explained: numbers,
  /** What EM maximises, at each iteration of its last run. */
  objectives: numbers,
  converged: flag,
  validation: z.nullable(
    z.object({
      count: z.number(),
      rmse: z.number(),
      rawCoverage: z.number(),
      ranks: z.array(z.tuple([z.number(), z.number()])),
      sample: z.array(z.tuple([z.number(), z.number(), z.number()])),
      baselines: z.optional(z.object({ time: z.nullable(z.number()), space: z.nullable(z.number()) })),
      newPlaceRmse: z.optional(z.number()),
    }),
  ),
});

type Settings = z.infer<typeof settingsSchema>;
export type PpcaSummary = z.infer<typeof summarySchema>;

const list = (data: Float64Array | Int32Array): NdArray => ({ data, shape: [data.length] });

function partsOf({
  space,
  model,
  basis,
  log,
  timeStep,
  trend: { cycles, slopes },
  screens,
  directions,
}: State): { settings: Settings; arrays: Record<string, NdArray> } {
  const { rank, width, timescales, residual, refinement } = model;
  const { grid, stations, nodes } = space;
  const refined = refinement?.residual === residual ? undefined : refinement?.residual;
  const settings: Settings = {
    residual: space.kind,
    rank,
    geographic: grid.geographic ?? false,
    log,
    timeStep,
    variables: space.variables.map(({ name, units, centre, bounds }) => ({
      name,
      units,
      centre,
      bounds: bounds && [...bounds],
    })),
    screens,
    slopes,
    angles: directions?.angles,
    covariates: [...space.covariates],
    cycles: cycles && { periods: cycles.periods, frequencies: cycles.frequencies },
    stations: Array.from({ length: stations.length / 2 }, (_, i) => [stations[2 * i], stations[2 * i + 1]]),
    timescales,
    penalty: Array.from(model.penalty.subarray(0, rank + 1)),
    textures: residual.covariances,
    refinement: refinement && {
      textures: refined?.covariances,
      strengths: refinement.strengths,
      calibrations: refinement.calibrations.map((weights) => [...weights]),
      persistence: refinement.persistence,
      coherence: refinement.coherence,
    },
  };
  const loadings = new Float64Array(nodes * (rank + 1));
  for (let node = 0; node < nodes; node++)
    for (let k = 0; k <= rank; k++) loadings[node * (rank + 1) + k] = model.loadings[node * width + k];
  const arrays = {
    x: list(Float64Array.from(grid.x)),
    y: list(Float64Array.from(grid.y)),
    cells: list(cellsOf(space)),
    loadings: { data: loadings, shape: [nodes, rank + 1] },
    basis: { data: pad(basis, rank + 1), shape: [rank + 1, rank + 1] },
    local: list(residual.local),
    ...(refinement && { seen: list(refinement.seen) }),
    ...(refinement?.climate && { climate: list(refinement.climate) }),
    ...(cycles && { amplitudes: { data: cycles.amplitudes, shape: [nodes, 2 * cycles.frequencies.length] } }),
    ...(refined && { refinedLocal: list(refined.local) }),
  };
  return { settings, arrays };
}

/** The model of the sines of directions is stored in this folder. */
const SINE = 'sine/';

export function encodePpca(state: State, summary: PpcaSummary): Promise<Uint8Array> {
  const { settings, arrays } = partsOf(state);
  if (state.directions) {
    const sine = partsOf(state.directions.sine);
    for (const [key, array] of Object.entries(entriesOf(sine.settings, {}, sine.arrays)))
      arrays[SINE + key] = array;
  }
  return encodeArchive('ppca', settings, summary, arrays);
}

function stateIn(archive: Archive): State & Pick<Settings, 'angles'> {
  const settings = archive.json('settings', settingsSchema);
  const { rank, geographic, log, timeStep, timescales, refinement } = settings;
  const check = (holds: boolean, what: string): void => {
    if (!holds) throw archive.damaged(`${what} is not valid`);
  };
  const grid = { x: archive.doubles('x', [-1]), y: archive.doubles('y', [-1]), geographic };
  try {
    checkGrid(grid);
  } catch (error) {
    throw archive.damaged(messageOf(error));
  }
  const size = cellCount(grid);
  const count = settings.variables.length;
  check(count >= 1 && count <= fieldLimits.variables && size * count <= fieldLimits.values, 'its size');
  const cells = archive.integers('cells', [-1]);
  check(
    cells.length <= fieldLimits.cells &&
      cells.every((cell, i) => cell > (i > 0 ? cells[i - 1] : -1) && cell < size * count),
    'cells',
  );
  const variables = settings.variables.map(({ bounds, ...variable }, v) => ({
    ...variable,
    bounds: bounds && ([bounds[0] ?? -Infinity, bounds[1] ?? Infinity] as const),
    cells: Int32Array.from(
      cells.filter((cell) => Math.floor(cell / size) === v),
      (cell) => cell % size,
    ),
  }));
  const space = new Space(
    settings.residual,
    grid,
    variables,
    Float64Array.from(settings.stations.flat()),
    settings.covariates,
  );
  const { nodes } = space;
  const residualOf = (own: z.infer<typeof covariances>, key: string): State['model']['residual'] => {
    const local = archive.doubles(key, [nodes]);
    check(own.length === count && local.every((share) => share > 0), key);
    return { covariances: own, local };
  };
  check(timescales.length === rank && settings.penalty.length === rank + 1, 'settings');
  const kinds = count + Number(settings.stations.length > 0);
  check(
    !refinement || (refinement.strengths.length === rank + 1 && refinement.calibrations.length === kinds),
    'settings.refinement',
  );

  const width = padded(rank + 1);
  const stored = archive.doubles('loadings', [nodes, rank + 1]);
  const turn = archive.doubles('basis', [rank + 1, rank + 1]);
  const loadings = new Float64Array(nodes * width);
  const penalty = new Float64Array(width);
  for (let node = 0; node < nodes; node++)
    loadings.set(stored.subarray(node * (rank + 1), (node + 1) * (rank + 1)), node * width);
  penalty.set(settings.penalty);
  const residual = residualOf(settings.textures, 'local');
  const model = {
    rank,
    width,
    loadings,
    timescales,
    penalty,
    residual,
    scale: 1,
    refinement: refinement && {
      strengths: refinement.strengths,
      calibrations: refinement.calibrations,
      persistence: refinement.persistence,
      coherence: refinement.coherence,
      climate: archive.has('climate') ? archive.doubles('climate', [nodes]) : undefined,
      seen: archive.doubles('seen', [nodes]),
      residual: refinement.textures ? residualOf(refinement.textures, 'refinedLocal') : residual,
    },
  };
  const basis = matrixOf(rank + 1, rank + 1, (a, b) => turn[a * (rank + 1) + b]);
  const { cycles, slopes = [], screens = false } = settings;
  const trend = {
    slopes,
    cycles: cycles && {
      ...cycles,
      amplitudes: archive.doubles('amplitudes', [nodes, 2 * cycles.frequencies.length]),
    },
  };
  return { space, model, basis, log, timeStep, trend, screens, angles: settings.angles };
}

export function decodePpca(archive: Archive): { state: State; summary: PpcaSummary } {
  const { angles, ...state } = stateIn(archive);
  if (angles) {
    const sine = stateIn(archive.within(SINE));
    const { variables, nodes } = state.space;
    if (sine.space.nodes !== nodes || angles.some(({ variable }) => variable >= variables.length))
      throw archive.damaged('settings.angles is not valid');
    state.directions = { angles, sine };
  }
  return { state, summary: archive.json('summary', summarySchema) };
}
