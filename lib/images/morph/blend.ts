// New values of z. Gaussian draws give ghosts and bent faces, so z is a random blend of a few examples' z.
import { addTo, dot, range, rows, scale, sum } from '../../core/arrays.js';
import { Draws } from '../../core/draws.js';
import type { Size } from '../image.js';
import type { Backend } from '../kernels/backend.js';
import { rebuild, type Components } from './components.js';
import { coarsestGrid, gridFor, refined, type Warps } from './correspond.js';
import type { Morph } from './morph.js';

// These were chosen on eight classes of animal faces, by how real and how new the samples looked to a pretrained network.

const EXAMPLES_IN_A_BLEND = 3;
/** The leader's partners are each the most like it of this many. */
const CANDIDATES = 3;
/** Added to each share before they are scaled to add up to 1, so that no blend is nearly a copy. */
const LEAST_SHARE = 0.55;
/** A blend is nearer the mean than an example is. These are the powers of that shrinkage which are undone. */
const RESTORED = { appearance: 0.6, shape: 0.2 };
/** How far each coarse control point also moves at random, as a share of the side. One image then has variations too. */
const JITTER = 0.02;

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

/** Draw x (1 + rank). */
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
      RESTORED.appearance,
    );
  }

  async next(
    backend: Backend,
    { shape, appearance, flips, exposures }: Morph,
    size: Size,
    count: number,
  ): Promise<MorphDraws> {
    const grid = gridFor(size);
    const coarse = coarsestGrid(size);
    const jitter = new Float32Array(count * coarse.length);
    const blends = rows(jitter, coarse.length).map((own) => {
      for (let i = 0; i < own.length; i++) own[i] = JITTER * (2 * this.#draws.uniform() - 1);
      return this.#blend();
    });
    const warps = await rebuild(backend, shape, latentsOf(shape, blends, RESTORED.shape));
    addTo(warps, refined(size, jitter));
    const exposed = new Float32Array(2 * count);
    rows(exposed, 2).forEach((row, i) => mix(exposures, 2, blends[i], row));
    return {
      warps: grid.unfold(warps),
      flips: Int32Array.from(blends, ({ examples }) => flips[examples[0]]),
      latents: appearance && latentsOf(appearance, blends, RESTORED.appearance),
      exposures: exposed,
    };
  }

  #blend(): Blend {
    const count = this.morph.flips.length;
    if (this.#leaders.length === 0) this.#leaders = this.#draws.some(range(count));
    const examples = [this.#leaders.pop() ?? 0];
    while (examples.length < Math.min(EXAMPLES_IN_A_BLEND, count)) examples.push(this.#partner(examples));
    // The leader has the largest share.
    const sizes = examples.map(() => LEAST_SHARE - Math.log(1 - this.#draws.uniform())).sort((a, b) => b - a);
    const total = sum(sizes);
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
      const likeness = dot(own, scores.subarray(example * rank));
      if (likeness > best.likeness) best = { example, likeness };
      tried++;
    }
    return best.example;
  }
}
