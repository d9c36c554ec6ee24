// Warps and their use, in plain float64.

function cubicBSpline(distance) {
  const t = Math.abs(distance);
  return t < 1 ? 2 / 3 - t * t + t ** 3 / 2 : Math.max(0, 2 - t) ** 3 / 6;
}

/** The displacement in pixels of the pixel at (x, y), whose centre is at x + 0.5. */
export function displacement(warp, { rows, columns }, { width, height }, x, y) {
  const shift = [0, 0];
  for (let row = 0; row < rows; row++) {
    const down = cubicBSpline(((y + 0.5) / height) * (rows - 3) + 1 - row);
    for (let column = 0; column < columns && down > 0; column++) {
      const weight = down * cubicBSpline(((x + 0.5) / width) * (columns - 3) + 1 - column);
      shift[0] += weight * width * warp[2 * (row * columns + column)];
      shift[1] += weight * height * warp[2 * (row * columns + column) + 1];
    }
  }
  return shift;
}

/** A map of 16 channels at any point. Within a cell beyond its border it fades to nothing. */
export function lookUp(map, { rows, columns }, x, y) {
  const [across, down] = [Math.min(Math.max(x, 0), columns - 1), Math.min(Math.max(y, 0), rows - 1)];
  const tent = (distance) => Math.max(0, 1 - Math.abs(distance));
  const cell = new Float64Array(16);
  for (let i = 0; i < rows * columns; i++) {
    const weight =
      tent(x - across) * tent(y - down) * tent(across - (i % columns)) * tent(down - Math.floor(i / columns));
    for (let c = 0; c < 16; c++) cell[c] += weight * map[16 * i + c];
  }
  return cell;
}
