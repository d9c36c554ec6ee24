// The coarse stage of a search. Features are averaged over about 2x2 cells, which leaves a quarter of the
// places to try, and a template with fewer terms and a broader peak.
import { rows } from '../../core/arrays.js';
import { inSlices } from '../../core/tasks.js';
import type { Maps } from '../kernels/types.js';
import { countOf, turnedChannel, volumeOf } from './features.js';

/**
 * Writes one item of an array whose axis of `length` items is halved. An item is `size` long, and each new one is
 * centred among those that it averages.
 */
function halveItem(
  from: Float32Array,
  { length, size }: { length: number; size: number },
  item: number,
  to: Float32Array,
  out: number,
): void {
  const middle = 2 * item * size;
  const before = Math.max(2 * item - 1, 0) * size;
  const after = Math.min(2 * item + 1, length - 1) * size;
  const beyond = Math.min(2 * item + 2, length - 1) * size;
  if (length % 2 === 1) {
    for (let i = 0; i < size; i++)
      to[out + i] = 0.5 * from[middle + i] + 0.25 * (from[before + i] + from[after + i]);
  } else {
    for (let i = 0; i < size; i++)
      to[out + i] = 0.4 * (from[middle + i] + from[after + i]) + 0.1 * (from[before + i] + from[beyond + i]);
  }
}

/** Maps with half the rows and columns, rounded up, about the same centre. */
export async function halved(maps: Maps): Promise<Maps> {
  const { channels } = maps;
  const half = { rows: Math.ceil(maps.rows / 2), columns: Math.ceil(maps.columns / 2), channels };
  const data = new Float32Array(countOf(maps) * volumeOf(half));
  const line = new Float32Array(maps.columns * channels);
  const down = { length: maps.rows, size: line.length };
  const across = { length: maps.columns, size: channels };
  for (const [image, own] of rows(maps.data, volumeOf(maps)).entries()) {
    const halveRows = (first: number, end: number): void => {
      for (let row = first; row < end; row++) {
        halveItem(own, down, row, line, 0);
        const firstCell = (image * half.rows + row) * half.columns;
        for (let column = 0; column < half.columns; column++)
          halveItem(line, across, column, data, (firstCell + column) * channels);
      }
    };
    await inSlices(half.rows, halveRows, { cost: 2 * line.length });
  }
  return { ...half, data };
}

/** Neighbouring orientations say much the same once they are averaged, so a coarse template uses the even ones. */
export function evenOrientations(maps: Maps): Maps {
  const data = new Float32Array(maps.data.length / 2);
  for (let i = 0; i < data.length; i++) data[i] = maps.data[2 * i];
  return { ...maps, channels: maps.channels / 2, data };
}

/** The channel of those maps that each becomes in a mirror image. */
export const mirrorEvenChannel = (channel: number): number => turnedChannel(2 * channel, true) / 2;
