// Made-up fields, of any size.
import { writeField } from '../../dist/index.js';

/** Numbers from -0.5 to 0.5. @param {number} state */
const uniform = (state) => () => (state = (state * 48271) % 2147483647) / 2147483647 - 0.5;

/** @param {string} path @param {Float32Array} seen @param {number} side @param {number} spacing */
async function writeSquare(path, seen, side, spacing) {
  const centres = Array.from({ length: side }, (_, i) => 30 + spacing * i);
  const times = Float64Array.from({ length: seen.length / side ** 2 }, (_, step) => step);
  const sst = { name: 'sst', mean: seen, standardError: seen, flags: new Int8Array(seen.length) };
  const posterior = { ...sst, variables: [sst], times, latent: [], scores: [], logLikelihood: 0 };
  await writeField(posterior, { grid: { x: centres, y: centres, geographic: true }, times }, path);
}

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
  const random = uniform(1);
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
  await writeSquare(path, seen, side, 0.05);
  return truth;
}

/**
 * One smooth field under one set of clouds, on a grid of any fineness. What the clouds hide is returned.
 * @param {string} path @param {number} side @param {number} steps @param {number} [seed]
 */
export async function writeSmooth(path, side, steps, seed = 1) {
  const random = uniform(seed);
  const waves = (/** @type {number} */ count, /** @type {number} */ most) => {
    const all = Array.from({ length: count }, () => [2 * most * random(), 2 * most * random(), 7 * random()]);
    return Float32Array.from({ length: side * side }, (_, i) => {
      const x = ((i % side) + 0.5) / side;
      const y = (Math.floor(i / side) + 0.5) / side;
      return all.reduce((sum, [a, b, phase]) => sum + Math.cos(a * x + b * y + phase), 0) / Math.sqrt(count);
    });
  };
  const modes = Array.from({ length: 4 }, () => waves(6, 10));
  const fields = Array.from({ length: steps }, () => {
    const scores = modes.map(() => 3 * random());
    const weather = waves(12, 25);
    return {
      clouds: waves(8, 20),
      values: weather.map((own, i) =>
        modes.reduce((sum, mode, k) => sum + scores[k] * mode[i], 15 + 0.4 * own),
      ),
    };
  });
  const seen = new Float32Array(steps * side * side);
  const truth = seen.slice();
  fields.forEach(({ clouds, values }, step) => {
    values.forEach((value, i) => {
      (clouds[i] > 0.15 ? truth : seen)[step * side * side + i] = value + 0.1 * random();
      (clouds[i] > 0.15 ? seen : truth)[step * side * side + i] = NaN;
    });
  });
  await writeSquare(path, seen, side, 5 / side);
  return truth;
}
