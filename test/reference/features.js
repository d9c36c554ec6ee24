// Feature maps, scans and products, in plain float64.
import { respond } from './convolve.js';

/** Row x column x filter, for one image and Gabors alone. */
export function extract(image, size, filters, { rows, columns, inset, radius, floors }) {
  const responses = respond(image, filters.flat(), size);
  const pixels = size.width * size.height;
  const channels = responses.length / pixels / 2;
  const energy = (filter, row, column) => {
    let total = 0;
    for (let i = 0; i < 16; i++) {
      const at =
        2 * filter * pixels + (inset + 4 * row + (i >> 2)) * size.width + inset + 4 * column + (i % 4);
      total += responses[at] ** 2 + responses[at + pixels] ** 2;
    }
    return total / 16;
  };
  const near = (centre, count) => [...Array(count).keys()].filter((i) => Math.abs(i - centre) <= radius);
  return Float64Array.from({ length: rows * columns * channels }, (_, i) => {
    const [filter, cell] = [i % channels, Math.floor(i / channels)];
    const [row, column] = [Math.floor(cell / columns), cell % columns];
    const around = near(row, rows).flatMap((y) =>
      near(column, columns).flatMap((x) =>
        Array.from({ length: 16 }, (_, k) => energy((filter & ~15) + k, y, x)),
      ),
    );
    const local = around.reduce((a, b) => a + b) / around.length + floors[filter >> 4];
    return (energy(filter, row, column) / local) ** 0.25 - 0.75;
  });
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
