import { clamp } from '../core/arrays.js';
import { describe, InputError, LimitError, UsageError } from '../core/errors.js';
import { limits } from '../core/limits.js';
import { isAllFinite } from '../core/stats.js';

export interface Size {
  width: number;
  height: number;
}

/** Grey pixels, row by row. */
export interface Raster extends Size {
  data: Float32Array;
}

/** What a picture holds. Colour and grey are as they look on a white ground. */
export interface Planes {
  /** The grey plane: Rec. 601 luma. */
  data: Float32Array;
  /** The Cb plane and then the Cr plane, as JPEG defines them but centred on 0. Absent if every pixel is grey. */
  chroma?: Float32Array;
  /** From 0, transparent, to 1. Absent if every pixel is opaque. */
  alpha?: Float32Array;
}

export interface Image extends Raster, Planes {
  name: string;
}

/** An image that is decoded only when it is needed, so that large photographs do not pile up. */
export interface LazyImage extends Size {
  name: string;
  /** The grey plane alone. */
  load(): Promise<Float32Array>;
  /** The grey plane with its colour and transparency. */
  loadPlanes?(): Promise<Planes>;
}

export type ImageSource = Image | LazyImage;

export const sizeText = ({ width, height }: Size): string => `${width}x${height}`;

export function parseSize(text: string): Size | undefined {
  const match = /^(\d+)\s*[x×]\s*(\d+)$/i.exec(text.trim());
  return match ? { width: Number(match[1]), height: Number(match[2]) } : undefined;
}

export const sameSize = (a: Size, b: Size): boolean => a.width === b.width && a.height === b.height;

export function checkSize(name: string, { width, height }: Size): void {
  if (![width, height].every((side) => Number.isInteger(side) && side > 0)) {
    throw new UsageError(
      `${name}: expected a positive whole width and height, but got ${describe(width)} and ${describe(height)}`,
    );
  }
  if (width * height > limits.imagePixels || Math.max(width, height) > limits.imageSide) {
    throw new LimitError(
      `${name} is ${width}x${height}, past the limit of ${limits.imagePixels} pixels and ${limits.imageSide} a side. Scale it down.`,
    );
  }
}

export const nameOf = (image: { name?: string }, index: number): string => image.name ?? `image ${index}`;

export function checkImages(images: readonly ImageSource[]): void {
  if (!Array.isArray(images) || images.length === 0) {
    throw new UsageError(`images: expected a list of at least one image, but got ${describe(images)}`);
  }
  if (images.length > limits.images)
    throw new LimitError(
      `there are ${images.length} images, past the limit of ${limits.images} for one call.`,
    );
  for (const [index, image] of (images as unknown[]).entries()) {
    if (typeof image !== 'object' || image === null) {
      throw new UsageError(
        `image ${index}: expected { name, width, height, data }, but got ${describe(image)}`,
      );
    }
    checkSize(nameOf(image, index), image as Size);
  }
}

async function checkPlanes(name: string, size: Size, values: unknown, count = 1): Promise<void> {
  const length = count * size.width * size.height;
  if (!(values instanceof Float32Array) || values.length !== length) {
    const shape = count > 1 ? `${count} x ${sizeText(size)}` : sizeText(size);
    const got = values instanceof Float32Array ? `${values.length} values` : describe(values);
    throw new UsageError(`${name}: expected a Float32Array of ${shape} = ${length} values, but got ${got}`);
  }
  if (!(await isAllFinite(values)))
    throw new InputError(`${name} has NaN or infinite pixels. Replace them with numbers.`);
}

/** An image's grey pixels, checked. They may be the caller's own, so they must not be changed. */
export async function pixelsOf(image: ImageSource, index: number): Promise<Float32Array> {
  const data = 'load' in image ? await image.load() : image.data;
  await checkPlanes(nameOf(image, index), image, data);
  return data;
}

async function loadPlanes(image: LazyImage): Promise<Planes> {
  return image.loadPlanes ? image.loadPlanes() : { data: await image.load() };
}

/** Like pixelsOf, with the colour and the transparency that the image has. */
export async function planesOf(image: ImageSource, index: number): Promise<Planes> {
  const name = nameOf(image, index);
  const { data, chroma, alpha } = 'load' in image ? await loadPlanes(image) : image;
  await checkPlanes(name, image, data);
  if (chroma !== undefined) await checkPlanes(`the chroma of ${name}`, image, chroma, 2);
  if (alpha !== undefined) await checkPlanes(`the alpha of ${name}`, image, alpha);
  return { data, ...(chroma && { chroma }), ...(alpha && { alpha }) };
}

export async function rasterOf(image: ImageSource, index: number): Promise<Image> {
  return {
    name: nameOf(image, index),
    width: image.width,
    height: image.height,
    data: await pixelsOf(image, index),
  };
}

/** So that an image keeps its name, or its number, when it is taken out of its list. */
export const named = (image: ImageSource, index: number): LazyImage => ({
  name: nameOf(image, index),
  width: image.width,
  height: image.height,
  load: () => pixelsOf(image, index),
  loadPlanes: () => planesOf(image, index),
});

/** Pixels of the images that are decoded at once. */
const OPEN_PIXELS = 2 ** 23;

/** How many of these images to have open at a time. */
export function fewOf(images: readonly Size[]): number {
  const largest = images.reduce((most, { width, height }) => Math.max(most, width * height), 1);
  return clamp(OPEN_PIXELS / largest, 1, 8);
}

/** The size that all the images have. */
export function commonSize(images: readonly ImageSource[], remedy: string): Size {
  const odd = images.findIndex((image) => !sameSize(image, images[0]));
  if (odd >= 0) {
    const [a, b] = [0, odd].map((i) => `${nameOf(images[i], i)} is ${sizeText(images[i])}`);
    throw new UsageError(`the images differ in size: ${a} and ${b}. ${remedy}`);
  }
  return { width: images[0].width, height: images[0].height };
}
