import { seeded } from './numbers.js';

export const counting = (length, first = 0, step = 1) => Array.from({ length }, (_, i) => first + i * step);

/** Two drifting patterns, smooth weather and noise, as a function of the step and of a place from 0 to 1. */
export function weather(steps, seed = 1) {
  const random = seeded(seed);
  const days = counting(steps).map((step) => ({
    scores: [2 * Math.sin(step / 3), random.normal()],
    waves: counting(6).map(() => [
      Math.round(2 * random.normal()),
      9 * random.normal(),
      7 * random.uniform(),
    ]),
  }));
  return (step, x, y) => {
    const { scores, waves } = days[step];
    const rough = waves.reduce(
      (sum, [a, b, phase]) => sum + Math.cos(2 * Math.PI * a * x + b * y + phase),
      0,
    );
    const patterns = scores[0] * Math.cos(2 * Math.PI * x) + scores[1] * Math.sin(5 * y);
    return 15 + 3 * y + patterns + 0.1 * rough + 0.03 * random.normal();
  };
}

/** A field under round clouds, with land in one corner, and the values that the clouds hide. */
export function cloudy({ width = 20, height = 14, steps = 30, seed = 1, spacing = 0.5 } = {}) {
  const [random, valueAt] = [seeded(seed + 100), weather(steps, seed)];
  const [data, truth] = [0, 1].map(() => new Float32Array(steps * width * height).fill(NaN));
  for (let step = 0, at = 0; step < steps; step++) {
    const clouds = counting(3).map(() => [width * random.uniform(), height * random.uniform()]);
    for (let y = 0; y < height; y++) {
      for (let x = 0; x < width; x++, at++) {
        const hidden = clouds.some(([cx, cy]) => Math.hypot(x - cx, y - cy) < height / 3.5);
        if (x + y >= 3) (hidden ? truth : data)[at] = valueAt(step, x / width, y / height);
      }
    }
  }
  const grid = { x: counting(width, 10, spacing), y: counting(height, 40, 0.5), geographic: true };
  return {
    field: {
      name: 'sst',
      units: 'K',
      grid,
      times: counting(steps),
      timeUnits: 'days since 2020-01-01',
      data,
    },
    truth,
  };
}

/** Hourly amounts with a daily cycle, and weather that lasts. Some hours and some patches are missing. */
export function showers(steps, seed = 1) {
  const random = seeded(seed);
  const levels = counting(6).map(() => 0);
  const data = counting(steps).flatMap((step) => {
    levels.forEach((level, i) => (levels[i] = 0.9 * level + 0.3 * random.normal()));
    return counting(20).map((cell) => {
      const waves = levels.reduce((sum, level, i) => sum + level * Math.cos(i + (i * cell) / 9), 0);
      const missing = step % 11 === 4 || (step % 5 === 2 && cell % 5 < 2);
      return missing ? NaN : Math.max(0, 1 + 2 * Math.sin((Math.PI * step) / 12) + waves);
    });
  });
  return {
    grid: { x: counting(5), y: counting(4) },
    timeUnits: 'hours since 2020-01-01',
    data: Float32Array.from(data),
  };
}

/** The directions of a wind that veers across north. */
export function veering(steps, seed = 1) {
  const { field } = cloudy({ width: 8, height: 6, steps, seed });
  const data = field.data.map((value) => (40 * (value - 16.5) + 720) % 360);
  return { ...field, name: 'wind', standardName: 'wind_from_direction', units: 'degree', data };
}

/** A field that falls with the height of the ground. */
export function hilly(steps, seed = 1) {
  const { field } = cloudy({ width: 8, height: 6, steps, seed });
  const height = Float64Array.from(counting(48), (cell) => Math.cos(cell * cell));
  return { ...field, data: field.data.map((value, i) => value - 2 * height[i % 48]), covariates: { height } };
}

/** Daily readings of twelve stations, which fall with their elevation. Every seventh is missing. */
export function uplandStations(steps, seed = 1) {
  const [random, valueAt] = [seeded(7), weather(steps, seed)];
  const stations = counting(12).map(() => counting(3).map(() => random.uniform()));
  const rows = counting(steps)
    .flatMap((step) => stations.map(([x, y, elevation]) => ({ step, x, y, elevation })))
    .filter((_, i) => i % 7 !== 3);
  return {
    times: rows.map(({ step }) => step),
    lon: rows.map(({ x }) => 10 + 4 * x),
    lat: rows.map(({ y }) => 40 + 3 * y),
    values: rows.map(({ step, x, y, elevation }) => valueAt(step, x, y) - 6 * elevation),
    covariates: { elevation: rows.map(({ elevation }) => elevation) },
  };
}

/** Runs a call, and gives its result with the warnings that it made. */
export async function withWarnings(call) {
  const warnings = [];
  return { ...(await call({ onWarning: (message) => warnings.push(message) })), warnings };
}

/** The RMSE and the coverage of 95% intervals, where the truth is not NaN. */
export function scored(truth, mean, standardError) {
  const hidden = [...truth.keys()].filter((i) => !Number.isNaN(truth[i]));
  return {
    rmse: Math.sqrt(hidden.reduce((sum, i) => sum + (mean[i] - truth[i]) ** 2, 0) / hidden.length),
    coverage:
      hidden.filter((i) => Math.abs(mean[i] - truth[i]) <= 1.96 * standardError[i]).length / hidden.length,
  };
}
