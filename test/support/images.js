import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { seeded } from './numbers.js';

/** Noisy pictures of a bright ring, or of a cross, each a little out of place. */
export function shapes(kind, count, { width = 24, height = 20, seed = 1 } = {}) {
  const random = seeded(seed);
  return Array.from({ length: count }, (_, i) => {
    const [top, left] = [height / 2 + 0.5 * random.normal(), width / 2 + 0.5 * random.normal()];
    const data = Float32Array.from({ length: width * height }, (_, pixel) => {
      const [y, x] = [Math.floor(pixel / width) - top, (pixel % width) - left];
      const distance = kind === 'ring' ? Math.hypot(y, x) - height / 3.3 : Math.min(Math.abs(y), Math.abs(x));
      return Math.round(40 + 160 * Math.exp(-(distance ** 2) / 3) + 6 * random.normal());
    });
    return { name: `${kind} ${i}`, width, height, data };
  });
}

/** Settings that keep a model small enough for the host runtime. */
export const small = { size: { width: 24, height: 20 }, scales: [0.5], dog: [13], wavelets: 10 };

/** Returns a function that gives paths in a folder that is removed after the test. */
export async function scratch(t) {
  const folder = await mkdtemp(join(tmpdir(), 'sparse-frame-'));
  t.teardown(() => rm(folder, { recursive: true, force: true }));
  return (...names) => join(folder, ...names);
}

/**
 * Pictures of one scribble of curved strokes, which `kind` chooses. Each has its own noise, and its
 * strokes are up to about `jitter` pixels out of place.
 */
export function scribbles(
  kind,
  count,
  { width = 40, height = 32, strokes = 7, jitter = 0.4, seed = 1 } = {},
) {
  const [plan, random] = [seeded(1000 + kind), seeded(seed + 7 * kind)];
  const arcs = Array.from({ length: strokes }, () => ({
    x: width * (0.15 + 0.7 * plan.uniform()),
    y: height * (0.15 + 0.7 * plan.uniform()),
    angle: 2 * Math.PI * plan.uniform(),
    bend: 0.08 * plan.uniform(),
  }));
  return Array.from({ length: count }, (_, i) => {
    const data = random.floats(width * height, 3).map((noise) => 60 + noise);
    for (const { angle, bend, ...centre } of arcs) {
      const [left, top] = [centre.x + jitter * random.normal(), centre.y + jitter * random.normal()];
      for (let pixel = 0; pixel < data.length; pixel++) {
        const [x, y] = [(pixel % width) - left, Math.floor(pixel / width) - top];
        const along = x * Math.cos(angle) + y * Math.sin(angle);
        const across = y * Math.cos(angle) - x * Math.sin(angle) - bend * along * along;
        data[pixel] += 80 * Math.exp(-(across ** 2) / 2 - (along / 8) ** 4);
      }
    }
    return { name: `scribble ${kind} ${i}`, width, height, data: data.map((level) => Math.min(level, 255)) };
  });
}

/** A scene of strokes that make no pattern. */
export const clutter = (seed, width = 100, height = 80) =>
  scribbles(500 + seed, 1, { width, height, strokes: Math.ceil((width * height) / 300) })[0];

export const blank = (width, height) => ({
  name: 'blank',
  width,
  height,
  data: new Float32Array(width * height).fill(7),
});

export const mirrorImage = (image) => ({
  ...image,
  data: image.data.map((_, i) => image.data[i + image.width - 1 - 2 * (i % image.width)]),
});

/** Settings that make the generative fit quick, for tests of what comes with it. */
export const quick = { ...small, backend: 'cpu', iterations: 1, onWarning() {} };
