// Crops of larger photographs, from a table of boxes.
import { basename, dirname, resolve } from 'node:path';
import { clamp } from '../../core/arrays.js';
import { describe, InputError } from '../../core/errors.js';
import { readTable } from '../../files/csv.js';
import { checkImages, pixelsOf, planesOf, sizeText, type ImageSource, type Size } from '../image.js';

const COLUMNS = {
  file: { names: ['file', 'filename', 'image', 'path', 'name'] },
  left: { names: ['left', 'x', 'xmin'] },
  top: { names: ['top', 'y', 'ymin'] },
  width: { names: ['width', 'w'] },
  height: { names: ['height', 'h'] },
};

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

interface Box extends Size {
  left: number;
  top: number;
}

/** The same box of each plane. Beyond the image its edge is repeated. */
function cropPlanes(planes: Float32Array, { width, height }: Size, box: Box): Float32Array {
  const count = planes.length / (width * height);
  const crop = new Float32Array(count * box.width * box.height);
  for (let plane = 0, i = 0; plane < count; plane++) {
    for (let y = box.top; y < box.top + box.height; y++) {
      const row = (plane * height + clamp(y, 0, height - 1)) * width;
      for (let x = box.left; x < box.left + box.width; x++) crop[i++] = planes[row + clamp(x, 0, width - 1)];
    }
  }
  return crop;
}

/**
 * One crop for each row of file, left, top, width and height, in the upright image's pixels. Up to half
 * of a box may overhang its image, whose edge is then repeated. A `shared` table may also have rows for other folders.
 */
export async function readBoxes(
  path: string,
  images: readonly ImageSource[],
  { shared = false } = {},
): Promise<ImageSource[]> {
  checkImages(images);
  const table = await readTable(path, COLUMNS);
  const find = finderOf(images, path);
  const [lefts, tops, widths, heights] = (['left', 'top', 'width', 'height'] as const).map((key) =>
    table.numbers(key),
  );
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
    const [index, left, top] = [found[0], Math.round(lefts[row]), Math.round(tops[row])];
    const image = images[index];
    const size = { width: Math.round(widths[row]), height: Math.round(heights[row]) };
    for (const [side, start, corner] of [
      ['width', left, 'left'],
      ['height', top, 'top'],
    ] as const) {
      if (size[side] < 2) throw table.error(row, side, `expected at least 2 pixels, but got ${size[side]}`);
      if (Math.min(start + size[side], image[side]) - Math.max(start, 0) < size[side] / 2)
        throw table.error(
          row,
          corner,
          `most of the box is outside ${image.name}, which is ${sizeText(image)}`,
        );
    }
    const crop = (planes: Float32Array): Float32Array => cropPlanes(planes, image, { left, top, ...size });
    return {
      name: `${image.name}[${left},${top},${size.width},${size.height}]`,
      ...size,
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
