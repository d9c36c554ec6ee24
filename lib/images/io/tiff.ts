// TIFFs as pictures. sharp reads those that a camera or a scanner writes. It clips or refuses what instruments
// write: signed and float samples, extra bands, and marks for missing data.
import type { TypedArray } from 'geotiff';
import { median, range } from '../../core/arrays.js';
import { inSlices } from '../../core/tasks.js';
import { openTiff, SampleFormat, Tag, type TiffPage } from '../../files/tiff.js';
import { topOf, withOwnRange, type Opened, type Samples } from './samples.js';
import { openWithSharp } from './sharp.js';

const Photometric = { whiteIsZero: 0, blackIsZero: 1, rgb: 2 };
const ZSTD = 50000;
/** The pixels whose median stands in for missing ones are about this many. */
const MEDIAN_PIXELS = 2 ** 14;

const photometricOf = (page: TiffPage): number => page.number(Tag.photometric) ?? Photometric.blackIsZero;

/** Grey is the first band and colour the first three. Of the rest, only one that says so is transparency. */
function bandsOf(page: TiffPage): number[] {
  const colours = range(photometricOf(page) === Photometric.rgb ? 3 : 1);
  return page.alpha ? [...colours, page.alpha.band] : colours;
}

/** `isAlone` is false in a stack, where sharp would walk the whole file again for each page. */
function isForSharp(page: TiffPage, isAlone: boolean): boolean {
  if (photometricOf(page) > Photometric.rgb || page.bits < 8) return true;
  const isOrdinary =
    page.format === SampleFormat.unsigned &&
    [8, 16].includes(page.bits) &&
    page.bands === bandsOf(page).length;
  if (!page.isDecodable) return isOrdinary;
  return isOrdinary && isAlone && page.noData === undefined && page.number(Tag.compression) !== ZSTD;
}

/** Gives pixels without data the median of the others, so that they are no pattern. Returns which have data. */
async function fillMissing(
  samples: TypedArray,
  channels: number,
  noData: number,
): Promise<Uint8Array | undefined> {
  const colours = range(channels < 3 ? 1 : 3);
  const isMark = (value: number): boolean => value === noData || Number.isNaN(value);
  const known = new Uint8Array(samples.length / channels);
  let count = 0;
  const find = (first: number, end: number): void => {
    for (let pixel = first; pixel < end; pixel++) {
      known[pixel] = Number(colours.some((colour) => !isMark(samples[pixel * channels + colour])));
      count += known[pixel];
    }
  };
  await inSlices(known.length, find, { cost: 4 });
  if (count === known.length) return undefined;
  const every = Math.ceil(count / MEDIAN_PIXELS);
  const some: number[] = [];
  let seen = 0;
  await inSlices(known.length, (first, end) => {
    for (let pixel = first; pixel < end; pixel++) if (known[pixel] && seen++ % every === 0) some.push(pixel);
  });
  const usual = colours.map((colour) =>
    count > 0 ? median(some.map((pixel) => samples[pixel * channels + colour])) : 0,
  );
  await inSlices(known.length, (first, end) => {
    for (let pixel = first; pixel < end; pixel++) if (!known[pixel]) samples.set(usual, pixel * channels);
  });
  return known;
}

/** Changes each sample but alpha, which `change` is also given. */
function mapColours(
  { samples, channels }: { samples: TypedArray; channels: number },
  change: (value: number, alpha: number) => number,
): Promise<void> {
  const colours = channels < 3 ? 1 : 3;
  const work = (first: number, end: number): void => {
    for (let i = first * channels; i < end * channels; i += channels)
      for (let colour = 0; colour < colours; colour++)
        samples[i + colour] = change(samples[i + colour], samples[i + channels - 1]);
  };
  return inSlices(samples.length / channels, work, { cost: channels });
}

/** The Orientation tag's values from 5 to 8 have the stored rows as columns. */
const isTransposed = (page: TiffPage): boolean => [5, 6, 7, 8].includes(page.number(Tag.orientation) ?? 1);

async function upright(page: TiffPage, stored: TypedArray, channels: number): Promise<TypedArray> {
  const orientation = page.number(Tag.orientation) ?? 1;
  if (orientation < 2 || orientation > 8) return stored;
  const { width, height } = page;
  const reversesColumns = [2, 3, 7, 8].includes(orientation);
  const reversesRows = [3, 4, 6, 7].includes(orientation);
  const transposes = isTransposed(page);
  const turned = page.allocate(stored.length);
  const copyRows = (first: number, end: number): void => {
    for (let row = first, from = first * width * channels; row < end; row++) {
      const y = reversesRows ? height - 1 - row : row;
      for (let column = 0; column < width; column++) {
        const x = reversesColumns ? width - 1 - column : column;
        const to = channels * (transposes ? x * height + y : y * width + x);
        for (let channel = 0; channel < channels; channel++) turned[to + channel] = stored[from++];
      }
    }
  };
  await inSlices(height, copyRows, { cost: width * channels });
  return turned;
}

const sizeOf = (page: TiffPage): { width: number; height: number } =>
  isTransposed(page)
    ? { width: page.height, height: page.width }
    : { width: page.width, height: page.height };

async function decode(page: TiffPage): Promise<Samples> {
  const bands = bandsOf(page);
  const channels = bands.length;
  const samples = await upright(page, await page.read(bands), channels);
  const isFloat = page.format === SampleFormat.float;
  const hasSetRange = !isFloat && page.bits <= 16;
  // Floats and wide integers keep their values, but for colour in floats, whose white is 1.
  const white = hasSetRange ? 2 ** page.bits - 1 : isFloat && channels >= 3 ? 1 : 255;
  const known = page.noData === undefined ? undefined : await fillMissing(samples, channels, page.noData);
  const isUnsigned = hasSetRange && page.format === SampleFormat.unsigned;
  if (photometricOf(page) === Photometric.whiteIsZero) {
    const top = isUnsigned ? white : isFloat ? await topOf(samples, channels, 0) : -1;
    await mapColours({ samples, channels }, (value) => top - value);
  }
  const plain = { ...sizeOf(page), samples, channels, white, known };
  const decoded: Samples = isUnsigned ? plain : await withOwnRange(plain);
  const { opaque = white } = decoded;
  if (page.alpha?.isMultiplied)
    await mapColours({ samples, channels }, (value, alpha) =>
      alpha > 0 ? (Math.min(value, isFloat ? Infinity : alpha) * opaque) / alpha : 0,
    );
  return decoded;
}

/** One picture for each page. */
export async function openTiffPictures(bytes: Buffer): Promise<Opened[]> {
  const all = await openTiff({
    size: bytes.length,
    read: (offset, length) => bytes.subarray(offset, offset + length),
  });
  const pages = all.filter((page, i) => i === 0 || !page.isMask);
  return pages.map((page) => {
    const bytesEach = (2 * bandsOf(page).length * Math.max(page.bits, 32)) / 8;
    if (!isForSharp(page, pages.length === 1))
      return { ...sizeOf(page), bytesEach, decode: () => decode(page) };
    // libtiff's warnings are about the order and the padding of tags. What is cut short is an error.
    const viaSharp = async (): Promise<Samples> =>
      (await openWithSharp(bytes, { failOn: 'error', page: page.index })).decode();
    return { ...sizeOf(page), bytesEach: page.bits > 8 ? 16 : 4, decode: viaSharp };
  });
}
