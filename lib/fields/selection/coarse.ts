// A large grid is learned on every few rows and columns, so that a finer grid costs and behaves like a coarser one.
import { clamp, indicesWhere } from '../../core/arrays.js';
import { interpolating, uniformResidual } from '../covariance/residual.js';
import { Operator, select, type Observations } from '../data/observations.js';
import { Space, type Residual } from '../data/space.js';
import type { Parameters } from '../em/em.js';
import type { Engine } from '../inference/engine.js';
import { krigeMaps } from '../inference/kriging.js';

/** EM gets about this many values, or this share of all if that is more, but a number of cells between these. */
const VALUES = { count: 4e5, share: 1 / 36 };
const CELLS = { least: 450, most: 11_000 };
/** A coarse grid must keep this share of the cells that its stride promises. Rivers and coasts may not. */
const FAIR_SHARE = 0.5;

function thinned({ kind, grid, variables, stations }: Space, stride: number): Space {
  const kept = (_: number, index: number): boolean => index % stride === 0;
  const x = Array.from(grid.x).filter(kept);
  const y = Array.from(grid.y).filter(kept);
  const width = grid.x.length;
  const coarse = variables.map((variable) => ({
    ...variable,
    cells: variable.cells
      .filter((cell) => (cell % width) % stride === 0 && Math.floor(cell / width) % stride === 0)
      .map((cell) => (Math.floor(cell / width) / stride) * x.length + (cell % width) / stride),
  }));
  return new Space(kind, { ...grid, x, y }, coarse, stations);
}

export class Coarse {
  /** The fine node of each coarse one, and the coarse node of each fine one or -1. */
  readonly #fineNodes: Int32Array;
  readonly #coarseNodes: Int32Array;

  private constructor(
    private readonly fine: Engine,
    private readonly space: Space,
    readonly stride: number,
  ) {
    const across = space.grid.x.length;
    this.#fineNodes = indicesWhere(0, space.nodes, () => true).map((node) => {
      const v = space.owners[node];
      const cell = space.cellOf(node);
      const fineCell = stride * (Math.floor(cell / across) * fine.space.grid.x.length + (cell % across));
      return fine.space.firsts[v] + fine.space.places[v][fineCell];
    });
    this.#coarseNodes = new Int32Array(fine.probes.starts.length - 1).fill(-1);
    this.#fineNodes.forEach((own, node) => (this.#coarseNodes[own] = node));
  }

  /** Undefined if the grid is small enough as it is, or does not bear thinning. */
  static of(fine: Engine, observations: Observations): Coarse | undefined {
    const { space } = fine;
    const wanted = Math.max(VALUES.count / observations.times.length, VALUES.share * space.nodes);
    const most = clamp(wanted, CELLS.least * space.variables.length, CELLS.most);
    if (!observations.gridded || space.kind !== 'spatial' || space.nodes <= most) return undefined;
    let stride = Math.ceil(Math.sqrt(space.nodes / most));
    let own = thinned(space, stride);
    while (own.nodes > most && stride < space.nodes) own = thinned(space, ++stride);
    if (
      own.variables.some(
        ({ cells }, v) => cells.length < (FAIR_SHARE * space.variables[v].cells.length) / stride ** 2,
      )
    )
      return undefined;
    const coarse = new Coarse(fine, own, stride);
    const kept = observations.probes.reduce(
      (count, probe) => count + Number(coarse.#coarseNodes[probe] >= 0),
      0,
    );
    return kept >= (FAIR_SHARE * observations.probes.length) / stride ** 2 ? coarse : undefined;
  }

  /** An engine holds on to the memory of its factors, so this one is disposed before the fine grid needs its own. */
  open(): Promise<Engine> {
    return this.fine.on(this.space, new Operator(this.space, 0, 0).probes);
  }

  /** The observations of the cells that it keeps. */
  restrict(from: Observations): Observations {
    const own = select(from, [...from.times.keys()], (at) => this.#coarseNodes[from.probes[at]] >= 0);
    return { ...own, probes: own.probes.map((probe) => this.#coarseNodes[probe]) };
  }

  /** Interpolates maps of the coarse nodes, which are the columns of a padded matrix. */
  interpolate(maps: Float64Array): Promise<Float64Array> {
    const { space } = this.fine;
    const width = maps.length / this.#fineNodes.length;
    const sparse = new Float64Array(space.nodes * width);
    this.#fineNodes.forEach((own, node) => {
      sparse.set(maps.subarray(node * width, (node + 1) * width), own * width);
    });
    const residual = interpolating(space, { stiffness: this.stride ** 2 });
    return krigeMaps(this.fine, residual, this.#fineNodes, sparse);
  }

  /** The same lengths, in the fine grid's cells. */
  refine({ covariances }: Residual): Residual {
    const { stride } = this;
    return uniformResidual(
      this.fine.space,
      covariances.map((own) => ({
        ...own,
        range: own.range * stride,
        stiffness: own.stiffness * stride ** 2,
      })),
    );
  }

  /** A start for the fine grid, under a residual of its own. */
  async lift(from: Parameters, residual: Residual): Promise<Parameters> {
    const priors = from.priors.map((prior) => ({ ...prior, smoothing: prior.smoothing * this.stride ** 2 }));
    return { ...from, residual, priors, loadings: await this.interpolate(from.loadings) };
  }
}
