// Crops of larger photographs, from a table of boxes.
import { basename, dirname, resolve } from 'node:path';
import { clamp } from '../../core/arrays.js';
import { describe, InputError } from '../../core/errors.js';
import { readTable } from '../../files/csv.js';
import { checkImages, pixelsOf, sizeText, type ImageSource } from '../image.js';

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
  let open: { index: number; pixels: Promise<Float32Array> } | undefined;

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
    const load = async (): Promise<Float32Array> => {
      if (open?.index !== index) open = { index, pixels: pixelsOf(image, index) };
      const pixels = await open.pixels;
      return new Float32Array(size.width * size.height).map((_, i) => {
        const y = clamp(top + Math.floor(i / size.width), 0, image.height - 1);
        return pixels[y * image.width + clamp(left + (i % size.width), 0, image.width - 1)];
      });
    };
    return { name: `${image.name}[${left},${top},${size.width},${size.height}]`, ...size, load };
  });
}
