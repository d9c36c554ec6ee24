// Seeded choices for the loops in TypeScript. Chains have their own streams, in native code.
import { randomLcg } from 'd3-random';

export class Draws {
  readonly uniform: () => number;

  constructor(seed = 0) {
    // Neighbouring seeds would start the generator on neighbouring numbers.
    this.uniform = randomLcg(Math.imul((seed % 2 ** 32) + 1, 0x9e3779b1) ^ (seed / 2 ** 32));
  }

  below(count: number): number {
    return Math.floor(this.uniform() * count);
  }

  /** Up to `most` of the items, in a random order. */
  some<T>(items: readonly T[], most = items.length): T[] {
    const keyed = items.map((item) => ({ item, key: this.uniform() })).sort((a, b) => a.key - b.key);
    return keyed.slice(0, most).map(({ item }) => item);
  }
}
