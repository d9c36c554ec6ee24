// Made-up fields, of any size.
import { writeField } from '../../dist/index.js';

/**
 * Noise at each size from `largest` cells down to `smallest`, weaker as it gets finer.
 * @param {number} side @param {number} largest @param {number} smallest @param {() => number} random
 */
function pattern(side, largest, smallest, random) {
  const out = new Float32Array(side * side);
  for (let size = largest; size >= smallest; size /= 2) {
    const knots = Math.ceil(side / size) + 2;
    const values = Float32Array.from({ length: knots * knots }, () => (random() * size) / largest);
    const [left, top] = [random() + 0.5, random() + 0.5];
    for (let i = 0; i < out.length; i++) {
      const [x, y] = [(i % side) / size + left, Math.floor(i / side) / size + top];
      const [at, across, down] = [Math.floor(y) * knots + Math.floor(x), x % 1, y % 1];
      const row = (/** @type {number} */ from) => values[from] + across * (values[from + 1] - values[from]);
      out[i] += row(at) + down * (row(at + knots) - row(at));
    }
  }
  return out;
}

/**
 * Twelve drifting patterns, weather of every size and noise. Clouds hide half of each step, and what they hide is returned.
 * @param {string} path @param {number} side @param {number} steps
 */
export async function writeMadeUp(path, side, steps) {
  let state = 1;
  const random = () => (state = (state * 48271) % 2147483647) / 2147483647 - 0.5;
  const size = side * side;
  const modes = Array.from({ length: 12 }, () => ({
    shape: pattern(side, 96, 3, random),
    score: 3 * random(),
  }));
  const [seen, truth] = [new Float32Array(steps * size), new Float32Array(steps * size)];
  for (let step = 0; step < steps; step++) {
    const values = pattern(side, 32, 2, random).map((value) => 15 + value + 0.1 * random());
    modes.forEach((mode, k) => {
      mode.score = 0.9 * mode.score + 1.5 * random();
      for (let i = 0; i < size; i++) values[i] += (3 * mode.score * mode.shape[i]) / (k + 1);
    });
    const clouds = pattern(side, 48, 3, random);
    const level = clouds.slice().sort()[size >> 1];
    values.forEach((value, i) => {
      [seen[step * size + i], truth[step * size + i]] = clouds[i] < level ? [value, NaN] : [NaN, value];
    });
  }
  const centres = Array.from({ length: side }, (_, i) => 30 + 0.05 * i);
  const times = Float64Array.from({ length: steps }, (_, step) => step);
  const sst = { name: 'sst', mean: seen, standardError: seen, flags: new Int8Array(seen.length) };
  const posterior = { ...sst, variables: [sst], times, latent: [], scores: [], logLikelihood: 0 };
  await writeField(posterior, { grid: { x: centres, y: centres, geographic: true }, times }, path);
  return truth;
}
