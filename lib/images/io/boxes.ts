// Crops of larger photographs, from a table of boxes.
import { basename, dirname, resolve } from 'node:path';
import { clamp } from '../../core/arrays.js';
import { describe, InputError } from '../../core/errors.js';
import { checkRoom } from '../../core/memory.js';
import { checkImages, pixelsOf, planesOf, sizeText, type ImageSource, type Size } from '../image.js';
import { readBoxTable, type Box, type BoxTable } from './box-table.js';

/** Finds images by their path from the table or from here, or else by their name alone. */
function finderOf(images: readonly ImageSource[], table: string): (file: string) => number[] {
  const index = new Map<string, number[]>();
  for (const [i, { name }] of images.entries()) {
    for (const key of [resolve(name), basename(name)])
      index.set(key.normalize(), [...(index.get(key.normalize()) ?? []), i]);
  }
  return (file) => {
    const keys = [resolve(dirname(table), file), resolve(file), basename(file)];
    return keys.map((key) => index.get(key.normalize())).find(Boolean) ?? [];
  };
}

function keepingLast<T>(load: (index: number) => T): (index: number) => T {
  let last: { index: number; loaded: T } | undefined;
  return (index) => {
    if (last?.index !== index) last = { index, loaded: load(index) };
    return last.loaded;
  };
}

/** The same box of each plane, by bilinear interpolation if it is turned. Beyond the image its edge is repeated. */
function cropPlanes(planes: Float32Array, { width, height }: Size, box: Box): Float32Array {
  const count = planes.length / (width * height);
  const area = box.width * box.height;
  checkRoom('a crop', count * area);
  const crop = new Float32Array(count * area);
  const cos = Math.cos((box.angle * Math.PI) / 180);
  const sin = Math.sin((box.angle * Math.PI) / 180);
  const halfWidth = (box.width - 1) / 2;
  const halfHeight = (box.height - 1) / 2;
  for (let i = 0; i < area; i++) {
    const across = ((i % box.width) - halfWidth) * (box.flipped ? -1 : 1);
    const down = Math.floor(i / box.width) - halfHeight;
    const x = clamp(box.left + halfWidth + across * cos + down * sin, 0, width - 1);
    const y = clamp(box.top + halfHeight - across * sin + down * cos, 0, height - 1);
    const left = Math.floor(x);
    const top = Math.floor(y);
    const right = Math.ceil(x) - left;
    const below = (Math.ceil(y) - top) * width;
    for (let plane = 0; plane < count; plane++) {
      const at = (plane * height + top) * width + left;
      const upper = planes[at] + (x - left) * (planes[at + right] - planes[at]);
      const lower = planes[at + below] + (x - left) * (planes[at + below + right] - planes[at + below]);
      crop[plane * area + i] = upper + (y - top) * (lower - upper);
    }
  }
  return crop;
}

function checkBox(table: BoxTable, row: number, box: Box, image: ImageSource): void {
  for (const [side, start, corner, far] of [
    ['width', box.left, 'x', 'right'],
    ['height', box.top, 'y', 'bottom'],
  ] as const) {
    const blamed = [far, side].find((key) => table.has(key)) ?? corner;
    if (box[side] < 2) throw table.error(row, blamed, `expected at least 2 pixels, but got ${box[side]}`);
    if (Math.min(start + box[side], image[side]) - Math.max(start, 0) < box[side] / 2)
      throw table.error(row, corner, `most of the box is outside ${image.name}, which is ${sizeText(image)}`);
  }
}

/**
 * One crop for each row of a table of boxes, in the upright image's pixels. Up to half of a box may overhang
 * its image, whose edge is then repeated. A `shared` table may also have rows for other folders.
 */
export async function readBoxes(
  path: string,
  images: readonly ImageSource[],
  { shared = false } = {},
): Promise<ImageSource[]> {
  checkImages(images);
  const { table, boxAt } = await readBoxTable(path);
  const find = finderOf(images, path);
  // Neighbouring rows often name one photograph, which is then decoded once.
  const greyOf = keepingLast((index) => pixelsOf(images[index], index));
  const allOf = keepingLast((index) => planesOf(images[index], index));

  const folders = new Set(images.map(({ name }) => dirname(resolve(name))));
  const isOwn = (file: string): boolean =>
    !shared ||
    !file.includes('/') ||
    [dirname(path), '.'].some((from) => folders.has(dirname(resolve(from, file))));
  const own = [
    ...table
      .texts('file')
      .map((file) => file.replaceAll('\\', '/'))
      .entries(),
  ].filter(([, file]) => isOwn(file));
  if (own.length === 0)
    throw new InputError(`${path} has no box for ${images[0].name} or the images beside it.`);

  return own.map(([row, file]) => {
    const found = find(file);
    if (found.length === 0) throw table.error(row, 'file', `${describe(file)} is not among the images`);
    if (found.length > 1)
      throw table.error(row, 'file', `${found.length} images are named ${describe(file)}. Give its path`);
    const [index] = found;
    const image = images[index];
    const box = boxAt(row, image);
    checkBox(table, row, box, image);
    const { left, top, width, height } = box;
    const crop = (planes: Float32Array): Float32Array => cropPlanes(planes, image, box);
    return {
      name: `${image.name}[${left},${top},${width},${height}]`,
      width,
      height,
      load: async () => crop(await greyOf(index)),
      async loadPlanes() {
        const { data, chroma, alpha } = await allOf(index);
        return {
          data: crop(data),
          ...(chroma && { chroma: crop(chroma) }),
          ...(alpha && { alpha: crop(alpha) }),
        };
      },
    };
  });
}
