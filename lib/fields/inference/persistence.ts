// Carries what a step does not observe over from the steps about it.
//
// The steps are first filled one by one. The gaps of the lattice are then conditioned on all steps at once,
// under a covariance that is the product of one in time and one in space.
import { clamp, tabulate } from '../../core/arrays.js';
import { Skyline } from '../algebra/skyline.js';
import { bandOf, correlationOf, fitKernel, type Kernel, type Series } from '../covariance/kernel.js';
import { usualStep } from '../covariance/timescales.js';
import type { Lattice } from '../data/lattice.js';
import { read, type Observations } from '../data/observations.js';
import type { Residual } from '../data/space.js';
import type { Engine, Loadings } from './engine.js';
import { priorCovariance } from './kriging.js';
import { Separable, type Accuracy, type SitePrecision } from './separable.js';

export interface Persistence {
  /** Whether W z and the residual persist together. Otherwise z keeps its own timescales. */
  joint: boolean;
  kernel: Kernel;
  /** Of what the measurements differ by from the smooth field. */
  noiseKernel: Kernel;
  /** How many earlier steps each step depends on. */
  order: number;
}

/** The steps, each filled on its own. */
export interface Stepwise {
  model: Loadings & { residual: Residual };
  lattice: Lattice;
  observations: Observations;
  /** Steps x sites: the mean of the smooth field. */
  means: Float32Array;
  /** Of z, where it is not part of what persists. */
  moments?: Float64Array;
}

/** Each is steps x sites: what persistence adds to a mean, and the shares that it leaves of two variances. */
export type Corrections = Record<'moves' | 'shares' | 'noiseShares', Float32Array>;

/** The solve starts from the steps filled one by one, and each iteration improves on that. */
const ACCURACY: Accuracy = { tolerance: 0.02, iterations: 40 };
/** Below this correlation between neighbouring steps, there is nothing to carry over. */
const FAINT = 0.1;
const ORDERS = { least: 4, most: 48 };
/** The order is lowered until it, times the number of gaps and times that of steps, is within these. */
const MOST_BAND = { gaps: 2 ** 23, steps: 2 ** 21 };
/** Longer records are solved in spans of about so many values, which overlap. */
const SPAN_VALUES = 2 ** 22;
const SHORTEST_SPAN = 16;
/** More stations than this persist each on its own, since their precision is dense. */
const MOST_LINKED_STATIONS = 800;
/** A step that observes less than this share of the sites starts from the steps about it. */
const BARE_STEP = 0.02;

/** Sites x columns: how each site depends on the first columns of [1, z]. */
function siteLoadings({ probes }: Engine, { model, lattice }: Stepwise, columns: number): Float64Array {
  return tabulate(lattice.sites * columns, (i) =>
    read(probes, lattice.probes[Math.floor(i / columns)], model.loadings, model.width, i % columns),
  );
}

/** The part of the smooth field that persists: less the mean, and less W z unless that persists with it. */
function departuresOf(engine: Engine, stepwise: Stepwise): (site: number, step: number) => number {
  const { model, lattice, means, moments } = stepwise;
  const columns = moments ? model.rank + 1 : 1;
  const loadings = siteLoadings(engine, stepwise, columns);
  const square = model.width ** 2;
  return (site, step) => {
    let rest = means[step * lattice.sites + site] - loadings[site * columns];
    for (let k = 1; moments && k < columns; k++)
      rest -= loadings[site * columns + k] * moments[step * square + k];
    return rest;
  };
}

/** Undefined if the data hardly persist. `periods` are those of the cycles in the mean. */
export function fitPersistence(
  engine: Engine,
  stepwise: Stepwise,
  periods: readonly number[],
): Persistence | undefined {
  const { model, lattice, observations, means, moments } = stepwise;
  const { times } = observations;
  const { sites } = lattice;
  const values = lattice.valuesOf(observations);
  const usual = usualStep(times);
  const near = periods.filter((period) => period < (ORDERS.most - 2) * usual);
  const departure = departuresOf(engine, stepwise);
  const scales = model.residual.covariances.map(({ variance }) => 1 / Math.sqrt(variance));
  const seriesOf = (valueOf: (site: number, step: number, observed: number) => number): Series => ({
    times,
    sites,
    at(site, step) {
      const observed = values[site * times.length + step];
      return Number.isNaN(observed)
        ? NaN
        : valueOf(site, step, observed) * scales[engine.ownerOf(lattice.probes[site])];
    },
  });
  const lasting = (kernel: Kernel): Kernel => (correlationOf(kernel, usual) > FAINT ? kernel : []);
  const kernel = lasting(fitKernel(seriesOf(departure), near));
  const noise = seriesOf((site, step, observed) => observed - means[step * sites + site]);
  const noiseKernel = lattice.gridded ? lasting(fitKernel(noise, near)) : [];
  if (kernel.length + noiseKernel.length === 0) return undefined;

  // To bridge a gap, a step must look about as far back as the gap is long.
  let gaps = 0;
  let lengths = 0;
  for (let at = 0, run = 0; at < values.length; at++) {
    run = Number.isNaN(values[at]) ? run + 1 : 0;
    gaps += Number(run > 0);
    lengths += 2 * Math.min(run, ORDERS.most);
  }
  const wanted = Math.max((2 * lengths) / (gaps || 1), ...near.map((period) => period / usual + 2));
  const order = Math.round(
    clamp(Math.min(wanted, MOST_BAND.gaps / gaps, MOST_BAND.steps / times.length), ORDERS.least, ORDERS.most),
  );
  return { joint: !moments, kernel, noiseKernel, order };
}

async function stationPrecision(
  engine: Engine,
  { model, lattice }: Stepwise,
): Promise<Omit<SitePrecision, 'rank' | 'factors'>> {
  const { sites, probes } = lattice;
  const across = sites <= MOST_LINKED_STATIONS ? sites : 1;
  const rowStarts = Int32Array.from({ length: sites + 1 }, (_, site) => site * across);
  const columns = Int32Array.from({ length: sites * across }, (_, i) => i % sites);
  if (across < sites)
    return {
      rowStarts,
      columns,
      entries: new Float64Array(sites).fill(1 / model.residual.covariances[0].variance),
    };
  const covariance = await priorCovariance(engine, model.residual, probes);
  const noise = engine.noiseOf(model.residual);
  const factor = new Skyline(
    new Int32Array(sites),
    (a, b) => covariance[a * sites + b] + (a === b ? noise[probes[a]] : 0),
  );
  const entries = new Float64Array(sites * sites);
  for (let site = 0; site < sites; site++)
    factor.solve(entries.fill(1, site * (sites + 1), site * (sites + 1) + 1), site * sites);
  return { rowStarts, columns, entries };
}

/** The inverse of Σ_u, or where W z persists too, that of W W' + Σ_u by the Woodbury identity. */
async function sitePrecision(engine: Engine, stepwise: Stepwise): Promise<SitePrecision> {
  const { model, lattice, observations, moments } = stepwise;
  const { precision } = engine;
  const sparse = lattice.gridded
    ? {
        rowStarts: precision.rowStarts,
        columns: precision.columns,
        entries: precision.entries(model.residual),
      }
    : await stationPrecision(engine, stepwise);
  const { rowStarts, columns, entries } = sparse;
  const rank = moments ? 0 : model.rank;
  const loadings = siteLoadings(engine, stepwise, rank + 1);
  const factors = new Float64Array(lattice.sites * rank);
  const gram = new Float64Array(rank * rank);
  for (let site = 0; site < lattice.sites; site++) {
    const row = factors.subarray(site * rank, (site + 1) * rank);
    for (let i = rowStarts[site]; i < rowStarts[site + 1]; i++)
      for (let k = 0; k < rank; k++) row[k] += entries[i] * loadings[columns[i] * (rank + 1) + 1 + k];
    for (let a = 0; a < rank; a++)
      for (let b = 0; b <= a; b++) gram[a * rank + b] += loadings[site * (rank + 1) + 1 + a] * row[b];
  }
  const count = observations.probes.length / observations.times.length;
  const inner = new Skyline(
    new Int32Array(rank),
    (a, b) => gram[a * rank + b] + (a === b ? 1 + count * model.penalty[a + 1] : 0),
  );
  for (let site = 0; site < lattice.sites; site++) inner.forward(factors, site * rank);
  return { ...sparse, rank, factors };
}

/** Sites x steps: 0 where a value is to be found. A cell that a point or a sum has measured keeps its estimate. */
function knownOf(
  { probes }: Engine,
  { lattice, observations }: Stepwise,
  values: Float64Array,
  first: number,
): Uint8Array {
  const length = values.length / lattice.sites;
  const known = new Uint8Array(values.length);
  for (let at = 0; at < values.length; at++) known[at] = Number(!Number.isNaN(values[at]));
  for (let step = 0; lattice.gridded && step < length; step++) {
    for (const probe of observations.probes.subarray(
      observations.starts[first + step],
      observations.starts[first + step + 1],
    )) {
      if (probe < lattice.sites) continue;
      for (let i = probes.starts[probe]; i < probes.starts[probe + 1]; i++)
        known[probes.members[i] * length + step] = 1;
    }
  }
  return known;
}

export async function persist(
  engine: Engine,
  stepwise: Stepwise,
  { kernel, noiseKernel, order }: Persistence,
): Promise<Corrections> {
  const { lattice, observations, means } = stepwise;
  const { times, starts } = observations;
  const { sites } = lattice;
  const space = await sitePrecision(engine, stepwise);
  const departure = departuresOf(engine, stepwise);
  const moves = new Float32Array(means.length);
  const shares = moves.slice().fill(1);
  const noiseShares = shares.slice();
  const span = Math.max(SHORTEST_SPAN, 4 * order, Math.floor(SPAN_VALUES / sites));
  for (let from = 0; from < times.length; from += span) {
    const first = Math.max(0, from - (span >> 2));
    const end = Math.min(times.length, from + span + (span >> 2));
    const length = end - first;
    const observed = lattice.valuesOf(observations, first, end);
    const known = knownOf(engine, stepwise, observed, first);
    const record = (
      gaps: Separable,
      into: Float32Array,
      moveOf: (site: number, step: number) => number,
    ): void => {
      const left = gaps.shares();
      for (let site = 0; site < sites; site++) {
        for (let gap = gaps.starts[site]; gap < gaps.starts[site + 1]; gap++) {
          const step = first + gaps.steps[gap];
          if (step < from || step >= from + span) continue;
          moves[step * sites + site] += moveOf(site, step);
          into[step * sites + site] = Math.min(1, left[gap]);
        }
      }
    };
    const own = times.subarray(first, end);
    const values = new Float64Array(observed.length);
    if (kernel.length > 0) {
      const band = bandOf(kernel, own, order);
      for (let site = 0; site < sites; site++)
        for (let step = first; step < end; step++)
          values[site * length + step - first] = departure(site, step);
      const bare = own.map((_, step) =>
        Number(starts[first + step + 1] - starts[first + step] <= BARE_STEP * sites),
      );
      if (bare.includes(1))
        new Separable(
          band,
          order,
          known.map((flag, at) => flag || 1 - bare[at % length]),
        ).interpolate(values);
      const gaps = new Separable(band, order, known);
      await gaps.condition(space, values, ACCURACY, engine.signal);
      record(gaps, shares, (site, step) => values[site * length + step - first] - departure(site, step));
    }
    if (noiseKernel.length > 0) {
      for (let site = 0; site < sites; site++)
        for (let step = first; step < end; step++)
          values[site * length + step - first] =
            observed[site * length + step - first] - means[step * sites + site] || 0;
      const gaps = new Separable(bandOf(noiseKernel, own, order), order, known);
      gaps.interpolate(values);
      record(gaps, noiseShares, (site, step) => values[site * length + step - first]);
    }
  }
  return { moves, shares, noiseShares };
}
