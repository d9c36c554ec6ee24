// The figures of merit for recognition on the real images, which the tests and the benchmarks share.
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { basename, dirname, join, parse } from 'node:path';
import { mean } from '../../dist/core/arrays.js';
import { readImages } from '../../dist/index.js';

/** Each is the first 30 training images of some classes of animal faces. */
export const CLUSTER_TASKS = [
  'cat wolf',
  'bear cow deer',
  'lion tiger panda monkey',
  'chicken duck eagle pigeon',
  'human mouse pig rabbit sheep',
].map((task) => task.split(' '));

/** @param {string} file */
export const classOf = (file) => basename(dirname(file));

/** @param {readonly { file: string, cluster: number }[]} assignments */
export function purityOf(assignments) {
  const majorities = [...new Set(assignments.map(({ cluster }) => cluster))].map((cluster) => {
    const classes = assignments.filter((own) => own.cluster === cluster).map(({ file }) => classOf(file));
    return Math.max(...classes.map((name) => classes.filter((other) => other === name).length));
  });
  return majorities.reduce((a, b) => a + b) / assignments.length;
}

/**
 * The UIUC benchmark's recall where it equals precision. A box is right if its corner is within an ellipse
 * of a quarter of a car's sides.
 * @param {string} folder @param {{ file: string, detections: { x: number, y: number, score: number }[] }[]} found
 */
export async function carRecall(folder, found) {
  const lines = (await readFile(join(folder, 'trueLocations.txt'), 'utf8')).trim().split(/\s*\n/);
  const unfound = lines.map((line) =>
    [...line.matchAll(/\((-?\d+),\s*(-?\d+)\)/g)].map((at) => at.slice(1).map(Number)),
  );
  const total = unfound.flat().length;
  const boxes = found.flatMap(({ file, detections }) =>
    detections.map((box) => ({ ...box, cars: unfound[Number(parse(file).name.replace(/\D/g, ''))] })),
  );
  for (const { x, y, cars } of boxes.sort((a, b) => b.score - a.score).slice(0, total)) {
    const near = cars.findIndex(([top, left]) => Math.hypot((y - 20 - top) / 10, (x - 50 - left) / 25) <= 1);
    if (near >= 0) cars.splice(near, 1);
  }
  return (total - unfound.flat().length) / total;
}

/** The chance that a faulty value is over a good one. @param {number[]} good @param {number[]} faulty */
function areaUnderCurve(good, faulty) {
  const sorted = Float32Array.from(good).sort();
  let below = 0;
  const shares = Float32Array.from(faulty)
    .sort()
    .map((value) => {
      while (sorted[below] < value) below++;
      return below / sorted.length;
    });
  return mean(shares);
}

/**
 * Areas under the curve for images and for every second pixel each way, and the share of good images that pass.
 * @param {string} folder @param {{ file: string, anomaly: number, passed: boolean }[]} results @param {Float32Array[]} maps
 */
export async function defectFigures(folder, results, maps) {
  const masks = results.map(({ file }) => join(folder, 'masks', `${parse(file).name}.png`));
  /** @type {number[][]} */
  const pixels = [[], []];
  for (const [i, map] of maps.entries()) {
    const [mask] = existsSync(masks[i]) ? await readImages(masks[i]) : [];
    const side = Math.sqrt(map.length);
    for (let y = 0; y < side; y += 2) {
      for (let at = y * side; at < (y + 1) * side; at += 2) pixels[mask?.data[at] ? 1 : 0].push(map[at]);
    }
  }
  const [good, faulty] = [false, true].map((wanted) =>
    results.filter((_, i) => existsSync(masks[i]) === wanted),
  );
  return {
    image: areaUnderCurve(
      good.map(({ anomaly }) => anomaly),
      faulty.map(({ anomaly }) => anomaly),
    ),
    pixel: areaUnderCurve(pixels[0], pixels[1]),
    passed: mean(good.map(({ passed }) => Number(passed))),
  };
}
