// The pages of a TIFF as numbers, on geotiff, with the limits and checks that it leaves out.
import type { GeoTIFF, GeoTIFFImage, Pool, TypedArray } from 'geotiff';
import { InputError, LimitError } from '../core/errors.js';
import { loadGeotiff } from '../core/libraries.js';
import { checkMemory } from '../core/memory.js';
import { breathe, runs } from '../core/tasks.js';
import { asBuffer } from './files.js';
import { CODECS, type Decompress } from './tiff-codecs.js';

const geotiff = await loadGeotiff();

/** A file's bytes, wherever they are. `read` gives fewer than asked only at the end of the file. */
export interface ByteSource {
  size: number;
  read: (offset: number, length: number) => Uint8Array;
}

/** The numbers of the tags that are used. */
export const Tag = {
  newSubfileType: 254,
  width: 256,
  height: 257,
  bitsPerSample: 258,
  compression: 259,
  photometric: 262,
  description: 270,
  stripOffsets: 273,
  orientation: 274,
  samplesPerPixel: 277,
  rowsPerStrip: 278,
  stripByteCounts: 279,
  planarConfiguration: 284,
  predictor: 317,
  tileOffsets: 324,
  tileByteCounts: 325,
  extraSamples: 338,
  sampleFormat: 339,
  pixelScale: 33550,
  tiePoints: 33922,
  transformation: 34264,
  geoKeys: 34735,
  geoDoubles: 34736,
  geoText: 34737,
  gdalMetadata: 42112,
  gdalNoData: 42113,
} as const;

export const SampleFormat = { unsigned: 1, signed: 2, float: 3 } as const;
const Predictor = { none: 1, differences: 2 } as const;
const SubfileBit = { overview: 1, mask: 4 } as const;

const MOST_PAGES = 2 ** 16;
/** Of one strip or tile, unpacked. */
const MOST_BLOCK_BYTES = 2 ** 30;
/** What a page's tags may take beyond their share of the file, since pages can share their longer ones. */
const TAG_BYTES = 2 ** 13;
/** Samples that are read between two turns of the event loop. */
const SLICE = 2 ** 17;
const CUT_SHORT = 'it is cut short or damaged';

/** Undoes compression and prediction. geotiff's predictors assume little-endian samples of at most 32 bits. */
class BlockDecoder extends geotiff.BaseDecoder {
  constructor(
    private readonly page: TiffPage,
    private readonly decompress: Decompress,
    parameters: ConstructorParameters<typeof geotiff.BaseDecoder>[0],
  ) {
    super(parameters);
  }

  override decodeBlock(buffer: ArrayBufferLike): ArrayBufferLike {
    return buffer;
  }

  override async decode(buffer: ArrayBufferLike): Promise<ArrayBufferLike> {
    const { bits, blockBytes, isBigEndian } = this.page;
    const { predictor, tileWidth } = this.parameters;
    const block = new Uint8Array(this.decompress(new Uint8Array(buffer), blockBytes));
    if (predictor === Predictor.none) return block.buffer;
    const swap = (): unknown => isBigEndian && bits > 8 && asBuffer(block)[`swap${bits as 16 | 32 | 64}`]();
    if (predictor === Predictor.differences) swap();
    if (predictor === Predictor.differences && bits === 64) {
      const words = new BigUint64Array(block.buffer);
      const stride = this.page.bandsInBlock;
      for (let i = 0; i < words.length; i++)
        if (i % (tileWidth * stride) >= stride) words[i] += words[i - stride];
    } else await super.decode(block.buffer);
    swap();
    return block.buffer;
  }
}

export class TiffPage {
  readonly width: number;
  readonly height: number;
  readonly bands: number;
  readonly bits: number;
  readonly format: number;

  constructor(
    private readonly image: GeoTIFFImage,
    private readonly fileSize: number,
    /** Its place among all the file's pages. */
    readonly index: number,
  ) {
    this.width = this.number(Tag.width) ?? 0;
    this.height = this.number(Tag.height) ?? 0;
    this.bands = this.number(Tag.samplesPerPixel) ?? 1;
    this.bits = this.number(Tag.bitsPerSample) ?? 1;
    this.format = this.number(Tag.sampleFormat) ?? SampleFormat.unsigned;
  }

  #value(tag: number): unknown {
    return this.image.fileDirectory.actualizedFields.get(tag);
  }

  numbers(tag: number): number[] {
    const value = this.#value(tag);
    if (typeof value === 'number') return [value];
    return typeof value === 'object' ? Array.from(value as ArrayLike<number>) : [];
  }

  number(tag: number): number | undefined {
    return this.numbers(tag).at(0);
  }

  text(tag: number): string | undefined {
    const value = this.#value(tag);
    return typeof value === 'string' ? value.split('\0', 1)[0] : undefined;
  }

  /** A smaller copy of another page. */
  get isOverview(): boolean {
    return ((this.number(Tag.newSubfileType) ?? 0) & SubfileBit.overview) !== 0;
  }

  /** It is 0 where the page before it has no data. */
  get isMask(): boolean {
    return ((this.number(Tag.newSubfileType) ?? 0) & SubfileBit.mask) !== 0;
  }

  get isBigEndian(): boolean {
    return !this.image.littleEndian;
  }

  get isDecodable(): boolean {
    return CODECS.has(this.number(Tag.compression) ?? 1);
  }

  /** The band that is transparency, and whether the others have been multiplied by it. */
  get alpha(): { band: number; isMultiplied: boolean } | undefined {
    const extras = this.numbers(Tag.extraSamples);
    const place = extras.findIndex((kind) => kind === 1 || kind === 2);
    const band = this.bands - extras.length + place;
    return place < 0 || band < 1 ? undefined : { band, isMultiplied: extras[place] === 1 };
  }

  /** The value that GDAL is told means no data, in the precision of the samples. */
  get noData(): number | undefined {
    const value = parseFloat(this.text(Tag.gdalNoData)?.replace(/inf$/i, 'Infinity') ?? '');
    if (Number.isNaN(value)) return this.text(Tag.gdalNoData) === undefined ? undefined : NaN;
    if (this.format !== SampleFormat.float || this.bits === 64) return value;
    // Writers print the greatest float with too few digits, such as -3.40282e+38.
    return Math.fround(/^-?3\.40282\d*e\+38$/.test(String(value)) ? Math.sign(value) * 3.4028234e38 : value);
  }

  get bandsInBlock(): number {
    return this.image.planarConfiguration === 1 ? this.bands : 1;
  }

  get blockBytes(): number {
    return (
      this.image.getTileHeight() * Math.ceil((this.image.getTileWidth() * this.bandsInBlock * this.bits) / 8)
    );
  }

  /** An array for this page's samples. */
  allocate(length: number): TypedArray {
    return this.image.getArrayForSample(0, length);
  }

  #check(): void {
    const { image, bands } = this;
    const isUniform = [Tag.bitsPerSample, Tag.sampleFormat].every(
      (tag) => new Set(this.numbers(tag)).size <= 1,
    );
    // geotiff misreads samples of 24 bits, and pads those of other odd depths only if they are unsigned.
    const isOddDepth = this.bits === 24 || (this.bits % 8 !== 0 && this.bandsInBlock > 1);
    if (!isUniform || isOddDepth)
      throw new InputError(
        'its depth of samples is not read. Convert it with: gdal_translate -ot Float32 IN.tif OUT.tif',
      );
    const offsets = this.numbers(image.isTiled ? Tag.tileOffsets : Tag.stripOffsets);
    const counts = this.numbers(image.isTiled ? Tag.tileByteCounts : Tag.stripByteCounts);
    const across = Math.ceil(this.width / image.getTileWidth());
    const blocks = across * Math.ceil(this.height / image.getTileHeight()) * (bands / this.bandsInBlock);
    if (
      !(blocks > 0 && offsets.length >= blocks) ||
      offsets.some((offset, i) => !(offset + counts[i] <= this.fileSize))
    )
      throw new InputError(CUT_SHORT);
    if (this.blockBytes > MOST_BLOCK_BYTES)
      throw new LimitError(
        `a block of it unpacks to ${this.blockBytes} bytes, past the limit of ${MOST_BLOCK_BYTES}`,
      );
    checkMemory('a row of its blocks', 2 * across * this.blockBytes, 'Free some');
  }

  /** Some bands of a rectangle, with the bands of each pixel together. */
  async read(
    bands: number[],
    [left, top, right, bottom] = [0, 0, this.width, this.height],
  ): Promise<TypedArray> {
    if (this.numbers(Tag.compression).length !== 1 && this.image.fileDirectory.hasTag(Tag.compression))
      throw new InputError(CUT_SHORT);
    const load = CODECS.get(this.number(Tag.compression) ?? 1);
    if (!load)
      throw new InputError(
        'its compression is not read. Convert it with: gdal_translate -co COMPRESS=DEFLATE IN.tif OUT.tif',
      );
    this.#check();
    const decompress = await load();
    const bindParameters: Pool['bindParameters'] = (_, parameters) =>
      new BlockDecoder(this, decompress, parameters);
    // geotiff takes another decoder only in the guise of a pool of workers.
    const pool = { bindParameters } as unknown as Pool;
    const rowLength = (right - left) * bands.length;
    const out = this.allocate(rowLength * (bottom - top));
    // A slice holds whole blocks, so that none is decoded twice.
    const blockHeight = this.image.getTileHeight();
    const sliceHeight = blockHeight * Math.ceil(SLICE / (blockHeight * this.width * this.bands));
    for (const [first, end] of runs(bottom, sliceHeight)) {
      if (end <= top) continue;
      await breathe();
      const window = [left, Math.max(first, top), right, end];
      const samples = await this.image.readRasters({ window, samples: bands, interleave: true, pool });
      out.set(samples, (window[1] - top) * rowLength);
    }
    return out;
  }
}

/** The pages at full size, with their masks. */
export async function openTiff({ size, read }: ByteSource): Promise<TiffPage[]> {
  // Tags that all point at the whole file would otherwise take many times its size.
  let allowance = 2 * size + TAG_BYTES;
  const fetchOne = ({ offset, length }: { offset: number; length: number }): ArrayBuffer => {
    const bytes = read(offset, Math.max(0, Math.min(length, size - offset)));
    allowance -= bytes.length;
    if (allowance < 0) throw new InputError(CUT_SHORT);
    return new Uint8Array(bytes).buffer;
  };
  const source = {
    fetch: (slices: Parameters<typeof fetchOne>[0][]) => Promise.resolve(slices.map(fetchOne)),
  };
  const tiff = await geotiff.GeoTIFF.fromSource(source as unknown as GeoTIFF['source']);
  // The tags that geotiff loads late are read as little-endian, whatever the file is.
  tiff.parser.eager = true;
  const pages: TiffPage[] = [];
  const seen = new Set<number>();
  for (let offset = tiff.firstIFDOffset; offset !== 0 && !seen.has(offset);) {
    seen.add(offset);
    if (seen.size > MOST_PAGES) throw new LimitError(`it is past the limit of ${MOST_PAGES} pages`);
    allowance += TAG_BYTES;
    await breathe();
    const directory = await tiff.parser.parseFileDirectoryAt(offset).catch((cause: unknown) => {
      throw new InputError(CUT_SHORT, { cause });
    });
    pages.push(
      new TiffPage(
        new geotiff.GeoTIFFImage(directory, tiff.littleEndian, false, tiff.source),
        size,
        pages.length,
      ),
    );
    offset = directory.nextIFDByteOffset;
  }
  allowance = Infinity;
  if (pages.length === 0) throw new InputError(CUT_SHORT);
  return pages.some((page) => !page.isOverview)
    ? pages.filter((page) => !page.isOverview)
    : pages.slice(0, 1);
}
