// Feature maps, scans and products, in plain float64.
import { gabor } from './filters.js';

/** Row x column x filter, for one image. */
export function extract(image, bands, { rows, columns, inset, radius }) {
  const width = 4 * columns + 2 * inset;
  const energies = bands.flatMap(({ scale, reach, samples }) =>
    Array.from({ length: 16 }, (_, k) => {
      const parts = gabor(scale, k, reach - 0.5);
      const corners = samples === 1 ? [2] : [1, 3];
      return Float64Array.from({ length: rows * columns }, (_, cell) => {
        let energy = 0;
        for (const y of corners) {
          for (const x of corners) {
            const top = inset + 4 * Math.floor(cell / columns) + y - reach;
            const left = inset + 4 * (cell % columns) + x - reach;
            const pixel = (i) =>
              image[(top + Math.floor(i / (2 * reach))) * width + left + (i % (2 * reach))];
            for (const { taps } of parts)
              energy += taps.reduce((sum, tap, i) => sum + tap * pixel(i), 0) ** 2;
          }
        }
        return energy / samples ** 2;
      });
    }),
  );
  const near = (centre, count) => [...Array(count).keys()].filter((i) => Math.abs(i - centre) <= radius);
  return Array.from({ length: rows * columns }, (_, cell) =>
    bands.flatMap(({ scale }, b) => {
      const own = energies.slice(16 * b, 16 * b + 16);
      const around = near(Math.floor(cell / columns), rows).flatMap((y) =>
        near(cell % columns, columns).flatMap((x) => own.map((map) => map[y * columns + x])),
      );
      const local = around.reduce((a, b) => a + b) / around.length + 0.1 * scale ** 2;
      return own.map((map) => (map[cell] / local) ** 0.25 - 0.75);
    }),
  ).flat();
}

export function scan({ rows, columns, channels, data }, { terms, weights, starts }, anchors, pool) {
  const scoreAt = (image, template, y, x) => {
    let total = 0;
    for (let i = starts[template]; i < starts[template + 1]; i++) {
      const [row, column] = [anchors.top + y + terms[3 * i + 1], anchors.left + x + terms[3 * i + 2]];
      if (row < 0 || row >= rows || column < 0 || column >= columns) continue;
      total += weights[i] * data[((image * rows + row) * columns + column) * channels + terms[3 * i]];
    }
    return total;
  };
  const [down, across] = [Math.ceil(anchors.height / pool), Math.ceil(anchors.width / pool)];
  const [images, templates] = [data.length / rows / columns / channels, starts.length - 1];
  const best = new Float64Array(images * templates * down * across).fill(-Infinity);
  for (let pair = 0; pair < images * templates; pair++) {
    for (let y = 0; y < anchors.height; y++) {
      for (let x = 0; x < anchors.width; x++) {
        const at = (pair * down + Math.floor(y / pool)) * across + Math.floor(x / pool);
        best[at] = Math.max(best[at], scoreAt(Math.floor(pair / templates), pair % templates, y, x));
      }
    }
  }
  return best;
}

/** `a` and `b` give the entries at (row, column). */
export function product(a, b, rows, depth, columns) {
  return Float64Array.from({ length: rows * columns }, (_, i) => {
    let total = 0;
    for (let k = 0; k < depth; k++) total += a(Math.floor(i / columns), k) * b(k, i % columns);
    return total;
  });
}
