// Sorting and grouping.
import { indicesWhere, tabulate } from '../../core/arrays.js';

/** The indices in order of `major`, then of `minor`, then as they came. */
export function orderOf(major: Float64Array, minor = major): Int32Array {
  return indicesWhere(0, major.length, () => true).sort(
    (a, b) => major[a] - major[b] || minor[a] - minor[b] || a - b,
  );
}

/** Indices that have the same keys. The groups are in order. */
export class Groups {
  private readonly order: Int32Array;
  private readonly starts: Int32Array;

  constructor(major: Float64Array, minor = major) {
    const order = (this.order = orderOf(major, minor));
    const isFirst = (i: number): boolean =>
      i === 0 || major[order[i]] !== major[order[i - 1]] || minor[order[i]] !== minor[order[i - 1]];
    this.starts = indicesWhere(0, order.length, isFirst);
  }

  get length(): number {
    return this.starts.length;
  }

  members(group: number): Int32Array {
    return this.order.subarray(this.starts[group], this.starts.at(group + 1));
  }
}

/** Each of the values once, rising. */
export function distinct(length: number, valueOf: (index: number) => number): Float64Array {
  return tabulate(length, valueOf)
    .sort()
    .filter((value, i, sorted) => value !== sorted[i - 1]);
}
