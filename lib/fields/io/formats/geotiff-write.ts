// Writes bands of floats as a GeoTIFF. geotiff's writer is not used, because it has room for only 1,000 bytes
// of tags, too few for a band's date at each step, and does not compress.
import { deflateSync } from 'node:zlib';
import { runs } from '../../../core/tasks.js';
import { asBuffer } from '../../../files/files.js';
import { SampleFormat, Tag } from '../../../files/tiff.js';
import { Key, type GeoKeys } from './geokeys.js';

/** Where a grid of equal cells lies. Its rows run from north to south. */
export interface Georeference {
  width: number;
  height: number;
  west: number;
  north: number;
  cellWidth: number;
  cellHeight: number;
  keys?: GeoKeys;
}

export type Notes = Partial<Record<string, string>>;

export interface Band {
  /** Rows x columns, with NaN where there are no data. */
  values: () => Float32Array;
  /** For GDAL. `DESCRIPTION` and `UNITTYPE` are the two that it shows as such. */
  notes: Notes;
}

type TagValue = string | Uint16Array | Uint32Array | Float64Array;

const HEADER_BYTES = 8;
const ENTRY_BYTES = 12;
const STRIP_VALUES = 2 ** 16;
const DEFLATE = 8;
const BLACK_IS_ZERO = 1;
const BAND_BY_BAND = 2;
const PIXEL_IS_AREA = 1;
const TEXT_TYPE = 2;
/** TIFF's number for each type of array, by the bytes of its elements. */
const NUMBER_TYPES: Record<number, number> = { 2: 3, 4: 4, 8: 12 };

function gdalMetadata(notes: Notes, bands: readonly Band[]): string {
  const escape = (text: string): string =>
    text
      .replaceAll('&', '&amp;')
      .replaceAll('<', '&lt;')
      .replaceAll('>', '&gt;')
      .replaceAll('"', '&quot;')
      .replace(/\p{Cc}/gu, ' ');
  const items = (own: Notes, place = ''): string[] =>
    Object.entries(own).flatMap(([name, text]) => {
      const role = /^(DESCRIPTION|UNITTYPE)$/.test(name) ? ` role="${name.toLowerCase()}"` : '';
      return text ? [`<Item name="${escape(name)}"${place}${role}>${escape(escape(text))}</Item>`] : [];
    });
  const all = [...items(notes), ...bands.flatMap((band, i) => items(band.notes, ` sample="${i}"`))];
  return `<GDALMetadata>${all.join('')}</GDALMetadata>`;
}

/** The raster's and the model's kinds; the datum, its meridian, units and ellipsoid; the projection and its units. */
const CODE_KEYS = [1024, 1025, 2048, 2050, 2051, 2052, 2054, 2056, 2060, 3072, 3074, 3075, 3076];
const FIRST_VERTICAL_KEY = 4096;

/** Whether a key holds a code, which is stored as a short, and not a measure, which is stored as a double. */
const isCode = (key: number): boolean => CODE_KEYS.includes(key) || key >= FIRST_VERTICAL_KEY;

function geoTags(keys: GeoKeys): [number, TagValue][] {
  const sorted = [...new Map(keys).set(Key.rasterType, PIXEL_IS_AREA)].sort(([a], [b]) => a - b);
  const directory = [1, 1, 0, sorted.length];
  const doubles: number[] = [];
  let text = '';
  for (const [key, value] of sorted) {
    if (typeof value === 'string') {
      directory.push(key, Tag.geoText, Buffer.byteLength(value) + 1, Buffer.byteLength(text));
      text += `${value}|`;
    } else if (isCode(key)) directory.push(key, 0, 1, value);
    else directory.push(key, Tag.geoDoubles, 1, doubles.push(value) - 1);
  }
  return [
    [Tag.geoKeys, Uint16Array.from(directory)],
    [Tag.geoDoubles, Float64Array.from(doubles)],
    [Tag.geoText, text],
  ];
}

/** The list of tags as it is at `offset` in the file, followed by the values that are too long to lie in it. */
function directoryOf(tags: [number, TagValue][], offset: number): Buffer[] {
  const given = tags.filter(([, value]) => value.length > 0).sort(([a], [b]) => a - b);
  const list = Buffer.alloc(2 + ENTRY_BYTES * given.length + 4);
  const parts = [list];
  let next = offset + list.length;
  list.writeUInt16LE(given.length);
  for (const [i, [tag, value]] of given.entries()) {
    const isText = typeof value === 'string';
    const bytes = isText ? Buffer.from(`${value}\0`) : asBuffer(value);
    const entry = list.subarray(2 + ENTRY_BYTES * i);
    entry.writeUInt16LE(tag);
    entry.writeUInt16LE(isText ? TEXT_TYPE : NUMBER_TYPES[value.BYTES_PER_ELEMENT], 2);
    entry.writeUInt32LE(isText ? bytes.length : value.length, 4);
    if (bytes.length <= 4) bytes.copy(entry, 8);
    else {
      entry.writeUInt32LE(next, 8);
      const even = Buffer.concat([bytes], bytes.length + (bytes.length % 2));
      parts.push(even);
      next += even.length;
    }
  }
  return parts;
}

export function encodeGeotiff(place: Georeference, bands: readonly Band[], notes: Notes): Uint8Array {
  const { width, height } = place;
  const rowsPerStrip = Math.min(height, Math.ceil(STRIP_VALUES / width));
  const strips = bands.flatMap((band) => {
    const values = band.values();
    return Array.from(runs(values.length, rowsPerStrip * width), ([first, end]) =>
      deflateSync(values.subarray(first, end), { level: 1 }),
    );
  });
  const offsets = new Uint32Array(strips.length);
  let end = HEADER_BYTES;
  for (const [i, strip] of strips.entries()) {
    offsets[i] = end;
    end += strip.length;
  }
  const padding = Buffer.alloc(end % 2);
  const header = Buffer.from('II*\0\0\0\0\0', 'latin1');
  header.writeUInt32LE(end + padding.length, 4);
  const tags: [number, TagValue][] = [
    [Tag.width, Uint32Array.of(width)],
    [Tag.height, Uint32Array.of(height)],
    [Tag.bitsPerSample, new Uint16Array(bands.length).fill(32)],
    [Tag.compression, Uint16Array.of(DEFLATE)],
    [Tag.photometric, Uint16Array.of(BLACK_IS_ZERO)],
    [Tag.stripOffsets, offsets],
    [Tag.samplesPerPixel, Uint16Array.of(bands.length)],
    [Tag.rowsPerStrip, Uint32Array.of(rowsPerStrip)],
    [Tag.stripByteCounts, Uint32Array.from(strips, ({ length }) => length)],
    [Tag.planarConfiguration, Uint16Array.of(BAND_BY_BAND)],
    [Tag.extraSamples, new Uint16Array(bands.length - 1)],
    [Tag.sampleFormat, new Uint16Array(bands.length).fill(SampleFormat.float)],
    [Tag.pixelScale, Float64Array.of(place.cellWidth, place.cellHeight, 0)],
    [Tag.tiePoints, Float64Array.of(0, 0, 0, place.west, place.north, 0)],
    ...(place.keys ? geoTags(place.keys) : []),
    [Tag.gdalMetadata, gdalMetadata(notes, bands)],
    [Tag.gdalNoData, 'nan'],
  ];
  return Buffer.concat([header, ...strips, padding, ...directoryOf(tags, end + padding.length)]);
}
