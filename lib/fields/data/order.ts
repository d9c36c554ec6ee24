// Sorting and grouping. The built-in sort of a million points would hold up the event loop for a second.
import { indicesWhere, tabulate } from '../../core/loops.js';
import { inSlices } from '../../core/tasks.js';

/** The indices in order of `major`, then of `minor`, then as they came. It is a merge sort. */
export async function orderOf(major: Float64Array, minor = major): Promise<Int32Array> {
  const { length } = major;
  let order = await indicesWhere(0, length, () => true);
  let spare: Int32Array = new Int32Array(length);
  for (let width = 1; width < length; width *= 2) {
    const [from, to] = [order, spare];
    let [left, middle, right, last] = [0, 0, 0, 0];
    const merge = (first: number, end: number): void => {
      for (let at = first; at < end; at++) {
        if (at === last) {
          left = at;
          right = middle = Math.min(at + width, length);
          last = Math.min(middle + width, length);
        }
        const a = from[left];
        const b = right < last ? from[right] : -1;
        const stays = b < 0 || (left < middle && (major[a] - major[b] || minor[a] - minor[b]) <= 0);
        to[at] = from[stays ? left++ : right++];
      }
    };
    await inSlices(length, merge, { cost: 8 });
    [order, spare] = [to, from];
  }
  return order;
}

/** Indices that have the same keys. The groups are in order. */
export class Groups {
  private constructor(
    private readonly order: Int32Array,
    private readonly starts: Int32Array,
  ) {}

  static async of(major: Float64Array, minor = major): Promise<Groups> {
    const order = await orderOf(major, minor);
    const isFirst = (i: number): boolean =>
      i === 0 || major[order[i]] !== major[order[i - 1]] || minor[order[i]] !== minor[order[i - 1]];
    return new Groups(order, await indicesWhere(0, order.length, isFirst));
  }

  get length(): number {
    return this.starts.length;
  }

  members(group: number): Int32Array {
    return this.order.subarray(this.starts[group], this.starts.at(group + 1));
  }
}

/** Each of the values once, rising. */
export async function distinct(length: number, valueOf: (index: number) => number): Promise<Float64Array> {
  const values = await tabulate(length, valueOf);
  const groups = await Groups.of(values);
  return tabulate(groups.length, (group) => values[groups.members(group)[0]], 4);
}
