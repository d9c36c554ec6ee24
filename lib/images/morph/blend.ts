// New values of z. Gaussian draws give ghosts and bent faces, so z is a random blend of a few examples' z.
import { addTo, dot, range, rows, scale } from '../../core/arrays.js';
import { Draws } from '../../core/draws.js';
import type { Size } from '../image.js';
import type { Backend } from '../kernels/backend.js';
import { rebuild, type Components } from './components.js';
import { gridFor, type Warps } from './correspond.js';
import { E } from './maps.js';
import type { Morph } from './morph.js';
import { ControlGrid } from './spline.js';

const PARTNERS = E('PARTNERS', 3);
const CANDIDATES = E('CAND', 1);
const RESTORED = E('GAMMA', 0.5);
const SHAPE_RESTORED = E('SGAMMA', 0.5);
const JITTER = E('JITTER', 0.02);

const NO_COMPONENTS: Components = { rank: 0, loadings: new Float32Array(), scores: new Float32Array() };

interface Blend {
  examples: number[];
  /** They add up to 1. */
  shares: number[];
}

export interface MorphDraws extends Warps {
  /** Draw x (1 + rank): a 1 for the mean, and then the appearance's z. */
  latents?: Float32Array;
  /** Draw x (mean, deviation), in grey levels. */
  exposures: Float32Array;
}

function mix(
  table: Float32Array,
  width: number,
  { examples, shares }: Blend,
  out: Float32Array,
): Float32Array {
  examples.forEach((example, i) => {
    addTo(out, table.subarray(example * width), shares[i]);
  });
  return out;
}

/** Draw x (1 + rank). A blend is nearer the mean than an example is, and `restored` is the power of that which is undone. */
function latentsOf({ rank, scores }: Components, blends: readonly Blend[], restored: number): Float32Array {
  const latents = new Float32Array(blends.length * (rank + 1));
  rows(latents, rank + 1).forEach((row, i) => {
    row[0] = 1;
    scale(
      mix(scores, rank, blends[i], row.subarray(1)),
      dot(blends[i].shares, blends[i].shares) ** (-restored / 2),
    );
  });
  return latents;
}

/** An endless run of draws. Each is the same however many are taken at a time. */
export class Blender {
  readonly #draws: Draws;
  /** Every example leads a blend once before any leads another. */
  #leaders: number[] = [];

  constructor(
    private readonly morph: Pick<Morph, 'appearance' | 'flips'>,
    seed: number,
  ) {
    this.#draws = new Draws(seed);
  }

  /** Of the appearance alone. */
  latents(count: number): Float32Array {
    return latentsOf(
      this.morph.appearance ?? NO_COMPONENTS,
      range(count).map(() => this.#blend()),
      RESTORED,
    );
  }

  async next(
    backend: Backend,
    { shape, appearance, flips, exposures }: Morph,
    size: Size,
    count: number,
  ): Promise<MorphDraws> {
    const grid = gridFor(size);
    const coarse = ControlGrid.over(size, E('SPANS', 3));
    const jitter = new Float32Array(count * coarse.length);
    const shapes: Blend[] = [];
    const blends = rows(jitter, coarse.length).map((own) => {
      for (let i = 0; i < own.length; i++) own[i] = JITTER * (2 * this.#draws.uniform() - 1);
      const blend = this.#blend();
      shapes.push(
        E('SAME', 1)
          ? blend
          : { examples: blend.examples.map(() => this.#draws.below(flips.length)), shares: blend.shares },
      );
      return blend;
    });
    const warps = await rebuild(backend, shape, latentsOf(shape, shapes, SHAPE_RESTORED));
    addTo(warps, coarse.finer().refine(coarse.refine(jitter)));
    const exposed = new Float32Array(2 * count);
    rows(exposed, 2).forEach((row, i) => mix(exposures, 2, blends[i], row));
    return {
      warps: grid.unfold(warps),
      flips: Int32Array.from(blends, ({ examples }) => flips[examples[0]]),
      latents: appearance && latentsOf(appearance, blends, RESTORED),
      exposures: exposed,
    };
  }

  #blend(): Blend {
    const count = this.morph.flips.length;
    if (this.#leaders.length === 0) this.#leaders = this.#draws.some(range(count));
    const examples = [this.#leaders.pop() ?? 0];
    while (examples.length < Math.min(PARTNERS, count)) examples.push(this.#partner(examples));
    // Dirichlet shares, the leader's the largest.
    const sizes = examples
      .map(() => E('EVEN', 0) - Math.log(1 - this.#draws.uniform()))
      .sort((a, b) => b - a);
    const total = sizes.reduce((a, b) => a + b);
    return { examples, shares: sizes.map((size) => size / total) };
  }

  /** Of a few others, the one that looks most like the leader. */
  #partner(taken: readonly number[]): number {
    const { rank, scores } = this.morph.appearance ?? NO_COMPONENTS;
    const own = scores.subarray(taken[0] * rank, (taken[0] + 1) * rank);
    let best = { example: 0, likeness: -Infinity };
    for (let tried = 0; tried < CANDIDATES;) {
      const example = this.#draws.below(this.morph.flips.length);
      if (taken.includes(example)) continue;
      const likeness = dot(own.subarray(0, E('LIKE', 99)), scores.subarray(example * rank));
      if (likeness > best.likeness) best = { example, likeness };
      tried++;
    }
    return best.example;
  }
}
