import type { Maps } from './kernels/types.js';

/** The same cells, with rows for columns. */
export function transposed({ rows, columns, channels, data: from }: Maps): Maps {
  const data = new Float32Array(from.length);
  for (let row = 0, next = 0; row < rows; row++) {
    for (let column = 0; column < columns; column++) {
      const first = (column * rows + row) * channels;
      for (let i = first; i < first + channels; i++) data[i] = from[next++];
    }
  }
  return { rows: columns, columns: rows, channels, data };
}
