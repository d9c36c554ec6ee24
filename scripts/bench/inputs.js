// Writes the files that a benchmark works on, at their working size, since each side resizes in its own way.
import { copyFileSync, existsSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { normals } from '../../dist/images/kernels/algebra.js';
import { range } from '../../dist/core/arrays.js';
import { Draws } from '../../dist/core/draws.js';
import { resize } from '../../dist/images/kernels/resize.js';
import { readImages, writeImages } from '../../dist/index.js';

/**
 * @typedef {object} Shape
 * @property {number} count
 * @property {number} side
 * @property {number} wavelets
 * @property {string[]} [classes] Of the animal faces. They take turns.
 * @typedef {Shape & { folder: string, images: string }} Input `folder` also holds classes/ and mask.png.
 */

const CLASSES = ['sheep', 'monkey', 'rabbit'];
const PEER_MASK_SIDE = 256;

/** @param {string} folder */
export const within = (folder) =>
  readdirSync(folder)
    .sort()
    .map((name) => join(folder, name));

/** Hides the central quarter. @param {number} side @param {string} path */
function writeMask(side, path) {
  const middle = (/** @type {number} */ at) => Number(Math.abs(at - side / 2) < side / 4);
  const data = new Float32Array(side * side).map((_, i) => middle(i % side) * middle(i / side));
  return writeImages([{ name: 'mask', width: side, height: side, data }], path);
}

/** @param {Shape} shape @param {import('./measure.js').Setup} setup @returns {Promise<Input>} */
export async function writeInput(shape, { data, scratch }) {
  const { count, side, classes = CLASSES } = shape;
  const folder = join(scratch, `${classes[0]}-${count}-${side}`);
  const input = { ...shape, folder, images: join(folder, 'images') };
  if (existsSync(input.images)) return input;

  const bundled = fileURLToPath(new URL('../../assets/demo.npy', import.meta.url));
  const sources = await Promise.all(
    classes.map((name) => readImages(data ? join(data, 'images/animal-faces/train', name) : bundled)),
  );
  const [size, draws] = [{ width: side, height: side }, new Draws()];
  for (const i of range(count)) {
    const [label, turn] = [classes[i % classes.length], Math.floor(i / classes.length)];
    const own = sources[i % classes.length];
    const source = own[(data ? turn : i) % own.length];
    // An image that comes round again gets noise, to make it another.
    const noise = (await normals(draws, side * side)).map((value) => (turn < own.length ? 0 : 8 * value));
    const pixels = await resize(source.data, source, size);
    const picture = Uint8ClampedArray.from(pixels, (value, pixel) => value + noise[pixel]);
    const name = `${String(i).padStart(5, '0')}.png`;
    for (const place of [input.images, join(folder, 'classes', label)]) {
      mkdirSync(place, { recursive: true });
      await writeImages([{ name, ...size, data: pixels, picture }], join(place, name));
    }
  }
  await writeMask(side, join(folder, 'mask.png'));
  await writeMask(PEER_MASK_SIDE, join(folder, 'peer-mask.png'));
  return input;
}

/** The images in the folders that the defect peer reads. It scores what it finds, so one image gets a mask. @param {Input} input */
export function writeDefectSet({ folder, images }) {
  const set = join(folder, 'defects');
  mkdirSync(join(set, 'masks'), { recursive: true });
  for (const name of ['good', 'test']) symlinkSync(images, join(set, name));
  copyFileSync(join(folder, 'peer-mask.png'), join(set, 'masks', '00000.png'));
  return set;
}
