// Cycles in the mean: a few harmonics of each period, each with a map of its cosine and of its sine.
//
// The harmonics are regressed one at a time, over and over (backfitting). How much a harmonic differs from
// one turn of the cycle to the next shows how much of it is weather, and it is shrunk by that share.
import { mean, tabulate } from '../../core/arrays.js';
import { padded } from '../algebra/native.js';
import { interpolating } from '../covariance/residual.js';
import { usualStep } from '../covariance/timescales.js';
import type { Lattice } from '../data/lattice.js';
import { read, stepsWithValues, type Observations } from '../data/observations.js';
import type { Engine, Loadings } from '../inference/engine.js';
import { krigeMaps } from '../inference/kriging.js';

export interface Cycles {
  /** Those that have a harmonic. */
  periods: number[];
  frequencies: number[];
  /** Nodes x (2 x frequencies): the cosine's amplitude, then the sine's. */
  amplitudes: Float64Array;
}

/** W, with the moments of z at each step. */
export type Scored = Pick<Loadings, 'loadings' | 'width' | 'rank'> & { moments: Float64Array };

/** Six give each month a mean of its own. */
const HARMONICS = 6;
/** Where a period was asked for and the record holds too few turns to test it. */
const UNTESTED_HARMONICS = 2;
const ROUNDS = 3;
/** The turns are dealt into at most so many groups, whose spread gives a harmonic's error. */
const GROUPS = 12;
/** A harmonic is dropped unless this share of its power is more than weather. After one is, the higher ones need more. */
const LEAST_SIGNAL = { first: 0.15, later: 0.6 };
/** In values: even a sure harmonic is shrunk a little, for sites that are seen in one season only. */
const LEAST_RIDGE = 0.05;
/** The ridge of a harmonic that a variable does not have. */
const DROPPED = 1e12;

export const wavesAt = (frequencies: readonly number[], time: number): number[] =>
  frequencies.flatMap((frequency) => [
    Math.cos(2 * Math.PI * frequency * time),
    Math.sin(2 * Math.PI * frequency * time),
  ]);

class Harmonic {
  /** Sites x 2. */
  readonly amplitudes: Float64Array;
  /** For each variable: the prior's weight against the amplitudes, in values. */
  ridges: number[];
  readonly #waves: Float64Array;

  /** `rest` is sites x steps: what the mean leaves, with NaN in the gaps. */
  constructor(
    readonly period: number,
    readonly frequency: number,
    private readonly times: Float64Array,
    private readonly rest: Float64Array,
    private readonly owners: Uint8Array,
  ) {
    this.amplitudes = new Float64Array(2 * owners.length);
    this.ridges = Array<number>(owners[owners.length - 1] + 1).fill(LEAST_RIDGE);
    this.#waves = Float64Array.from(Array.from(times).flatMap((time) => wavesAt([frequency], time)));
  }

  /** Regresses a site's rest on the two waves, and moves the fit from the rest to the amplitudes. Returns the waves' sums of squares. */
  #update(site: number): [cosines: number, sines: number] {
    const { amplitudes, times } = this;
    const waves = this.#waves;
    const rest = this.rest.subarray(site * times.length, (site + 1) * times.length);
    const ridge = this.ridges[this.owners[site]];
    let cosines = ridge;
    let sines = ridge;
    let mixed = 0;
    let alongCosine = -ridge * amplitudes[2 * site];
    let alongSine = -ridge * amplitudes[2 * site + 1];
    for (let step = 0; step < rest.length; step++) {
      if (Number.isNaN(rest[step])) continue;
      cosines += waves[2 * step] ** 2;
      sines += waves[2 * step + 1] ** 2;
      mixed += waves[2 * step] * waves[2 * step + 1];
      alongCosine += waves[2 * step] * rest[step];
      alongSine += waves[2 * step + 1] * rest[step];
    }
    const determinant = cosines * sines - mixed ** 2;
    const cosine = (sines * alongCosine - mixed * alongSine) / determinant;
    const sine = (cosines * alongSine - mixed * alongCosine) / determinant;
    for (let step = 0; step < rest.length; step++)
      rest[step] -= cosine * waves[2 * step] + sine * waves[2 * step + 1];
    amplitudes[2 * site] += cosine;
    amplitudes[2 * site + 1] += sine;
    return [cosines, sines];
  }

  update(): void {
    for (let site = 0; site < this.owners.length; site++) this.#update(site);
  }

  /** Sets the ridges from the amplitudes' errors, as the sandwich estimator gives them with whole turns as clusters. */
  weigh(groupOf: Uint8Array, groups: number, least: number): void {
    const { times, rest, owners, amplitudes } = this;
    const waves = this.#waves;
    const totals = this.ridges.map(() => ({ power: 0, error: 0, weight: 0, sites: 0 }));
    const sums = new Float64Array(2 * groups);
    for (let site = 0; site < owners.length; site++) {
      const [cosines, sines] = this.#update(site);
      sums.fill(0);
      for (let step = 0; step < times.length; step++) {
        const value = rest[site * times.length + step] || 0;
        sums[2 * groupOf[step]] += value * waves[2 * step];
        sums[2 * groupOf[step] + 1] += value * waves[2 * step + 1];
      }
      const total = totals[owners[site]];
      total.power += cosines * amplitudes[2 * site] ** 2 + sines * amplitudes[2 * site + 1] ** 2;
      total.error +=
        (sums.reduce((sum, value, i) => sum + value ** 2 / (i % 2 ? sines : cosines), 0) * groups) /
        (groups - 1);
      total.weight += (cosines + sines) / 2;
      total.sites++;
    }
    this.ridges = totals.map(({ power, error, weight, sites }) =>
      power - error > least * power ? LEAST_RIDGE + ((weight / sites) * error) / (power - error) : DROPPED,
    );
  }
}

function centre(rest: Float64Array, steps: number): void {
  for (let first = 0; first < rest.length; first += steps) {
    let total = 0;
    let count = 0;
    for (let at = first; at < first + steps; at++) {
      if (Number.isNaN(rest[at])) continue;
      total += rest[at];
      count++;
    }
    for (let at = first; at < first + steps; at++) rest[at] -= total / count;
  }
}

/** Fits the harmonics of each row of `rest`, which is sites x steps and is overwritten. */
function fitHarmonics(
  times: Float64Array,
  rest: Float64Array,
  owners: Uint8Array,
  periods: readonly number[],
): Harmonic[] {
  const step = usualStep(times);
  const kept: Harmonic[] = [];
  centre(rest, times.length);
  for (const period of periods) {
    const turns = Math.round((times[times.length - 1] - times[0] + step) / period);
    const groups = Math.min(turns, GROUPS);
    const groupOf = Uint8Array.from(
      times,
      (time) => Math.min(turns - 1, Math.floor((time - times[0] + step / 2) / period)) % groups,
    );
    const count = Math.min(groups < 2 ? UNTESTED_HARMONICS : HARMONICS, Math.floor(period / step / 2 + 0.1));
    let least = LEAST_SIGNAL.first;
    for (let multiple = 1; multiple <= count; multiple++) {
      const harmonic = new Harmonic(period, multiple / period, times, rest, owners);
      if (groups >= 2) harmonic.weigh(groupOf, groups, least);
      harmonic.update();
      centre(rest, times.length);
      if (harmonic.ridges.some((ridge) => ridge < DROPPED)) kept.push(harmonic);
      else least = LEAST_SIGNAL.later;
    }
  }
  for (let round = 1; round < ROUNDS; round++) {
    for (const harmonic of kept) harmonic.update();
    centre(rest, times.length);
  }
  return kept;
}

/**
 * Regressed at the steps that it happens to see, each site takes a different piece of the weather for its
 * cycle. This is about the share of the weather's variance that makes the maps rough in that way.
 */
export function maskNoiseOf(
  { sites }: Lattice,
  observations: Observations,
  periods: readonly number[],
): number {
  const steps = stepsWithValues(observations).length;
  const views = observations.probes.length / sites;
  return sites > 0 ? (1 - views / steps) * ((HARMONICS * periods.length) / views) : 0;
}

/** Puts W z in the gaps of the steps that have values. */
function complete(
  values: Float64Array,
  { probes }: Engine,
  lattice: Lattice,
  observations: Observations,
  { loadings, width, rank, moments }: Scored,
): void {
  const { times } = observations;
  const steps = stepsWithValues(observations);
  for (let site = 0; site < lattice.sites; site++) {
    const own = values.subarray(site * times.length, (site + 1) * times.length);
    const row = tabulate(rank + 1, (k) => read(probes, lattice.probes[site], loadings, width, k));
    for (const step of steps) {
      if (!Number.isNaN(own[step])) continue;
      let fitted = 0;
      for (let k = 0; k <= rank; k++) fitted += row[k] * moments[step * width * width + k];
      own[step] = fitted;
    }
  }
}

/** With a `rough` model that has no cycles, they are fitted to the values as it completes them. */
export async function fitCycles(
  engine: Engine,
  lattice: Lattice,
  observations: Observations,
  periods: readonly number[],
  rough?: Scored,
): Promise<Cycles | undefined> {
  if (periods.length === 0) return undefined;
  const { space } = engine;
  const { times, starts, values } = observations;
  const { sites, firstNode } = lattice;
  // Points that move share one cycle.
  const rest =
    sites > 0
      ? lattice.valuesOf(observations)
      : times.map((_, step) => mean(values.subarray(starts[step], starts[step + 1])));
  if (rough) complete(rest, engine, lattice, observations, rough);
  const seen = lattice.probes.filter((_, site) =>
    rest.subarray(site * times.length, (site + 1) * times.length).some((value) => !Number.isNaN(value)),
  );
  const owners = sites > 0 ? space.owners.subarray(firstNode, firstNode + sites) : new Uint8Array(1);
  const harmonics = fitHarmonics(times, rest, owners, periods);
  if (harmonics.length === 0) return undefined;

  const columns = 2 * harmonics.length;
  const width = padded(columns);
  const own = new Float64Array(space.nodes * width);
  for (let site = 0; site < (sites || space.cellNodes); site++) {
    const row = (sites > 0 ? firstNode + site : site) * width;
    harmonics.forEach(({ amplitudes }, j) => {
      own.set(amplitudes.subarray(sites > 0 ? 2 * site : 0).subarray(0, 2), row + 2 * j);
    });
  }
  // Between the stations, and in cells that were never seen, the amplitudes are kriged.
  const between = space.kind === 'spatial' && sites > 0 && (!lattice.gridded || seen.length < sites);
  const maps = between ? await krigeMaps(engine, interpolating(space), seen, own) : own;
  return {
    periods: [...new Set(harmonics.map(({ period }) => period))],
    frequencies: harmonics.map(({ frequency }) => frequency),
    amplitudes: maps.filter((_, at) => at % width < columns),
  };
}
