// Cuts gaps for validation. Single hidden cells are far too easy to fill, so the gaps are the data's own,
// moved in time: as wide, and as lasting. Where the data have none, they are made up.
import { clamp, indicesWhere, mean, tabulate } from '../../core/arrays.js';
import type { Draws } from '../../core/draws.js';
import { usualStep } from '../covariance/timescales.js';
import { cellCount } from '../data/grid.js';
import type { Lattice } from '../data/lattice.js';
import type { Observations } from '../data/observations.js';
import { orderOf } from '../data/order.js';
import type { Grid } from '../data/types.js';
import type { Engine } from '../inference/engine.js';

/** The steps from `first` up to `end`. */
export interface Window {
  first: number;
  end: number;
}

/** The share of a window's values to hide. If copies of the gaps hide less than the least, they are made up. */
const HIDDEN = { wanted: 0.12, short: 0.2, least: 0.02 };
/** A field of fewer steps has few independent clouds, and so hides the larger share. */
const SHORT_RECORD = 30;
/** Of one step's values: what a cloud may hide, what a made-up one does, and what the step may have lost already. */
const STEP_SHARE = { most: 0.7, madeUp: 0.25, lost: 0.1 };
/** The share of a site's values that may be hidden: by one lasting gap, and by several. */
const MOST_OF_SITE = { once: 0.5, inAll: 0.35 };
/** A copy must fall on this share of the values that it would on average. Each miss lowers it. */
const FRESH = { share: 0.8, decay: 0.9 };
/** Copying stops after so many misses in a row. */
const MOST_MISSES = 40;
/** A gap that leaves no more than this share of the sites is one of a whole step. */
const NEARLY_EMPTY = 0.02;
/** In a record of fewer steps, a cloud is copied in a strip of the grid, so that more steps give one. */
const LONG_RECORD = 100;
const NARROWEST_STRIP = 0.5;
/** A made-up cloud is a sum of so many waves. */
const WAVES = 10;
/** Where a single step's gaps may be moved to, as shares of the grid's width and height. */
const SHIFTS = [
  [0.5, 0.5],
  [0.5, 0],
  [0, 0.5],
  [0.25, 0.25],
];

/** `Never` is for a site that no step observes. */
const Cell = { Gap: 0, Seen: 1, Hidden: 2, Never: 3 } as const;

/** For each of some sites, the steps before and after a chosen one over which it is missing. */
interface Gap {
  sites: Int32Array;
  before: Int32Array;
  after: Int32Array;
}

/** Steps x sites, with the gaps that it has and those that are cut. */
class Mask {
  readonly cells: Uint8Array;
  readonly sites: number;
  /** The steps that a gap can be copied from, with the running sum of their chances. */
  readonly #donors: { step: number; absent: number; upTo: number }[] = [];
  readonly #seen: Int32Array;
  readonly #hidden: Int32Array;
  readonly #live: number;
  /** For each site: how many values it had, and how many of them are hidden. */
  readonly #views: Int32Array;
  readonly #lost: Int32Array;

  constructor(
    { sites, siteOf, gridded }: Lattice,
    { times, starts, probes }: Observations,
    private readonly window: Window,
  ) {
    this.#views = new Int32Array(sites);
    this.#lost = new Int32Array(sites);
    for (let at = 0; at < probes.length; at++) if (siteOf[probes[at]] >= 0) this.#views[siteOf[probes[at]]]++;
    const ever = Uint8Array.from(this.#views, (views) => (views > 0 ? Cell.Gap : Cell.Never));
    const cells = (this.cells = new Uint8Array(times.length * sites));
    this.sites = sites;
    this.#live = ever.filter((cell) => cell === Cell.Gap).length;
    this.#seen = new Int32Array(times.length);
    this.#hidden = new Int32Array(times.length);
    const usual = usualStep(times);
    let upTo = 0;
    for (let step = 0; step < times.length; step++) {
      const offset = step * sites;
      cells.set(ever, offset);
      for (let at = starts[step]; at < starts[step + 1]; at++)
        if (siteOf[probes[at]] >= 0) cells[offset + siteOf[probes[at]]] = Cell.Seen;
      let gaps = 0;
      let opening = 0;
      for (let at = offset; at < offset + sites; at++) {
        if (cells[at] !== Cell.Gap) continue;
        gaps++;
        if (step === 0 || cells[at - sites] !== Cell.Gap) opening++;
      }
      this.#seen[step] = this.#live - gaps;
      // A long gap is met at many steps, so a step's chance is the share of its gaps that open there.
      if (opening > 0) this.#donors.push({ step, absent: 0, upTo: (upTo += opening / gaps) });
      // A table has no rows for the times at which nothing was measured.
      const absent = gridded || step === 0 ? 0 : Math.round((times[step] - times[step - 1]) / usual) - 1;
      if (absent > 0) this.#donors.push({ step, absent, upTo: ++upTo });
    }
  }

  get #longest(): number {
    return Math.max(1, Math.floor((this.window.end - this.window.first) / 4));
  }

  /** One of the data's gaps, or none if they have none. */
  pick(draws: Draws): Gap | undefined {
    const { cells, sites } = this;
    const chance = draws.uniform() * (this.#donors.at(-1)?.upTo ?? 0);
    const donor = this.#donors.find(({ upTo }) => upTo >= chance);
    if (!donor) return undefined;
    const { step, absent } = donor;
    const own = indicesWhere(0, sites, (site) =>
      absent > 0 ? cells[site] !== Cell.Never : cells[step * sites + site] === Cell.Gap,
    );
    const reach = (site: number, sign: number, most: number): number => {
      let count = 0;
      while (count < most && cells[(step + sign * (count + 1)) * sites + site] === Cell.Gap) count++;
      return count;
    };
    const after = own.map((site) =>
      absent > 0 ? Math.min(absent, this.#longest) - 1 : reach(site, 1, this.#longest - 1),
    );
    return {
      sites: own,
      after,
      before: own.map((site, i) => (absent > 0 ? 0 : reach(site, -1, this.#longest - 1 - after[i]))),
    };
  }

  /** One site, for anything from a step to a twentieth of the record. */
  invent(draws: Draws): Gap {
    const length = Math.floor(Math.max(1, this.#longest / 5) ** draws.uniform());
    return {
      sites: Int32Array.of(draws.below(this.sites)),
      before: Int32Array.of(0),
      after: Int32Array.of(length - 1),
    };
  }

  isWhole({ sites }: Gap): boolean {
    return sites.length >= this.#live - Math.floor(NEARLY_EMPTY * this.#live);
  }

  /** Hides a gap about `step`, unless it falls on less than the `fresh` share of the values that it would on average. Returns how many it hid. */
  hide(gap: Gap, step: number, fresh: number): number {
    const { cells, sites, window } = this;
    const whole = this.isWhole(gap);
    // In a short record, or at whole steps, the total to hide keeps every site well enough seen.
    const guarded = !whole && this.#seen.length >= SHORT_RECORD;
    const spans = Array.from(gap.sites, (site, i) => {
      const span: number[] = [];
      const end = Math.min(window.end, step + gap.after[i] + 1);
      for (let own = Math.max(window.first, step - gap.before[i]); own < end; own++)
        if (cells[own * sites + site] === Cell.Seen) span.push(own);
      const lost = this.#lost[site];
      const most = Math.max(1, MOST_OF_SITE[lost > 0 ? 'inAll' : 'once'] * this.#views[site]);
      return guarded && lost + span.length > most ? [] : span;
    });
    const count = spans.reduce((sum, { length }) => sum + length, 0);
    // A site that is seldom seen has long gaps, and few values for them to fall on.
    const size = gap.after.reduce(
      (sum, after, i) => sum + ((after + gap.before[i] + 1) * this.#views[gap.sites[i]]) / this.#seen.length,
      0,
    );
    const here = spans.filter((span) => span.includes(step)).length;
    const middle = gap.sites.length >> 1;
    const crowded = whole
      ? fresh > FRESH.share / 2 && this.#adjoins(step - gap.before[middle], step + gap.after[middle])
      : here > STEP_SHARE.most * this.#seen[step];
    if (count < fresh * size || crowded || this.#hidden[step] > STEP_SHARE.lost * this.#live) return 0;
    spans.forEach((span, i) => {
      this.#lost[gap.sites[i]] += span.length;
      for (const own of span) {
        cells[own * sites + gap.sites[i]] = Cell.Hidden;
        this.#hidden[own]++;
      }
    });
    return count;
  }

  /** Whether a run of steps would join an empty one, or an end of the record, and so make a harder gap than it copies. */
  #adjoins(first: number, last: number): boolean {
    return [first - 1, last + 1].some((step) => !(this.#seen[step] > this.#hidden[step]));
  }
}

/** The part of a cloud that lies in a strip across the grid's longer side. */
function stripOf(engine: Engine, gap: Gap, share: number, from: number): Gap {
  const { x, y } = engine.space.grid;
  const along = (cell: number): number =>
    x.length >= y.length ? (cell % x.length) / x.length : cell / x.length / y.length;
  const inside = (_: number, i: number): boolean =>
    (along(engine.space.cellOf(gap.sites[i])) + from) % 1 < share;
  return {
    sites: gap.sites.filter(inside),
    before: gap.before.filter(inside),
    after: gap.after.filter(inside),
  };
}

/** A sum of waves, each with three of the `numbers`. */
function cloudAt({ x, y }: Grid, cell: number, numbers: Float64Array): number {
  const side = Math.sqrt(x.length * y.length);
  const across = (10 * (cell % x.length)) / side;
  const down = (10 * Math.floor(cell / x.length)) / side;
  let total = 0;
  for (let i = 0; i < numbers.length; i += 3)
    total += Math.cos(numbers[i] * across + numbers[i + 1] * down + 10 * numbers[i + 2]);
  return total;
}

/** Marks a cloud in each of some steps of a field. Of points, and of columns that have no places, it marks some at random. */
export function madeUpGaps(
  engine: Engine,
  { starts, probes, gridded }: Observations,
  steps: readonly number[],
  draws: Draws,
): Uint8Array {
  const { space } = engine;
  const cloudy = space.kind === 'spatial' && gridded;
  const marks = new Uint8Array(probes.length);
  let hidden = 0;
  for (const step of steps) {
    if (hidden >= HIDDEN.wanted * probes.length) break;
    const usable = indicesWhere(starts[step], starts[step + 1], (at) => !gridded || probes[at] < space.nodes);
    const numbers = tabulate(cloudy ? 3 * WAVES : 0, () => 3.5 * (draws.uniform() - 0.5));
    const depths = tabulate(usable.length, (i) =>
      cloudy ? cloudAt(space.grid, engine.space.cellOf(probes[usable[i]]), numbers) : draws.uniform(),
    );
    const count = Math.floor((cloudy ? STEP_SHARE.madeUp : HIDDEN.wanted) * usable.length + draws.uniform());
    for (const i of orderOf(depths).subarray(0, count)) marks[usable[i]] = 1;
    hidden += count;
  }
  return marks;
}

/** A single step has no other to move its gaps to, so they are moved across the grid, to where they hide a fair share. */
function movedInSpace(engine: Engine, { probes }: Observations): Uint8Array | undefined {
  const { nodes, grid } = engine.space;
  const size = cellCount(grid);
  const width = grid.x.length;
  const cells = probes.map((probe) => (probe < nodes ? engine.space.cellOf(probe) : -1));
  const seen = new Uint8Array(size);
  for (const cell of cells) seen[cell] = 1;
  const tries = SHIFTS.map(([across, down]) => {
    const shifted = (cell: number): number =>
      (width * (Math.floor(cell / width) + Math.floor(down * grid.y.length)) +
        ((cell + Math.floor(across * width)) % width)) %
      size;
    const marks = Uint8Array.from(cells, (cell) => Number(cell >= 0 && !seen[shifted(cell)]));
    return { marks, share: mean(marks) };
  });
  return tries.find(({ share }) => share > HIDDEN.wanted / 2 && share < 2 * STEP_SHARE.madeUp)?.marks;
}

/** 1 for each observation to hide. All are in the window. */
export function cutGaps(
  engine: Engine,
  lattice: Lattice,
  observations: Observations,
  window: Window,
  draws: Draws,
): Uint8Array {
  const { starts, probes } = observations;
  const length = window.end - window.first;
  const madeUp = (): Uint8Array => madeUpGaps(engine, observations, draws.some(stepsIn(window)), draws);
  const moved = length === 1 && lattice.gridded ? movedInSpace(engine, observations) : undefined;
  if (moved) return moved;
  if (lattice.sites === 0 || length < 2 || engine.space.kind !== 'spatial') return madeUp();
  const mask = new Mask(lattice, observations, window);
  const count = starts[window.end] - starts[window.first];

  const strip = lattice.gridded ? clamp(length / LONG_RECORD, NARROWEST_STRIP, 1) : 1;
  let wanted = HIDDEN.wanted;
  let hidden = 0;
  for (let misses = 0; hidden < wanted * count && misses < MOST_MISSES;) {
    let gap = mask.pick(draws) ?? (lattice.gridded ? undefined : mask.invent(draws));
    if (!gap) break;
    const cloud = lattice.gridded && !mask.isWhole(gap) && gap.sites.length > STEP_SHARE.lost * lattice.sites;
    if (cloud && length < SHORT_RECORD) wanted = HIDDEN.short;
    if (cloud && strip < 1) gap = stripOf(engine, gap, strip, draws.uniform());
    const more = mask.hide(gap, window.first + draws.below(length), FRESH.share * FRESH.decay ** misses);
    hidden += more;
    misses = more > 0 ? 0 : misses + 1;
  }
  if (hidden < HIDDEN.least * count) return madeUp();
  const marks = new Uint8Array(probes.length);
  for (let step = window.first; step < window.end; step++) {
    for (let at = starts[step]; at < starts[step + 1]; at++) {
      const site = lattice.siteOf[probes[at]];
      marks[at] = Number(site >= 0 && mask.cells[step * lattice.sites + site] === Cell.Hidden);
    }
  }
  return marks;
}

export const stepsIn = ({ first, end }: Window): number[] =>
  Array.from({ length: end - first }, (_, i) => first + i);
