// The coarse stage of a search. Features are averaged over about 2x2 cells, which leaves a quarter of the
// places to try, and a template with fewer terms and a broader peak.
import { rows } from '../../core/arrays.js';
import { inSlices } from '../../core/tasks.js';
import type { Maps } from '../kernels/types.js';
import { countOf, turnedChannel, volumeOf } from './features.js';

/** Halves one axis of an array, whose items are `size` long. Each new item is centred among those that it averages. */
function halveAxis(from: Float32Array, to: Float32Array, length: number, size: number): void {
  const odd = length % 2 === 1;
  for (let item = 0; 2 * item < length; item++) {
    const middle = 2 * item * size;
    const before = Math.max(2 * item - 1, 0) * size;
    const after = Math.min(2 * item + 1, length - 1) * size;
    const beyond = Math.min(2 * item + 2, length - 1) * size;
    const out = item * size;
    if (odd) {
      for (let i = 0; i < size; i++)
        to[out + i] = 0.5 * from[middle + i] + 0.25 * (from[before + i] + from[after + i]);
    } else {
      for (let i = 0; i < size; i++)
        to[out + i] =
          0.4 * (from[middle + i] + from[after + i]) + 0.1 * (from[before + i] + from[beyond + i]);
    }
  }
}

/** Maps with half the rows and columns, rounded up, about the same centre. */
export async function halved(maps: Maps): Promise<Maps> {
  const { channels } = maps;
  const half = { rows: Math.ceil(maps.rows / 2), columns: Math.ceil(maps.columns / 2), channels };
  const data = new Float32Array(countOf(maps) * volumeOf(half));
  const line = maps.columns * channels;
  const lines = new Float32Array(half.rows * line);
  for (const [image, own] of rows(maps.data, volumeOf(maps)).entries()) {
    halveAxis(own, lines, maps.rows, line);
    const across = (first: number, end: number): void => {
      for (let row = first; row < end; row++) {
        const out = data.subarray((image * half.rows + row) * half.columns * channels);
        halveAxis(lines.subarray(row * line), out, maps.columns, channels);
      }
    };
    await inSlices(half.rows, across, { cost: line });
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
