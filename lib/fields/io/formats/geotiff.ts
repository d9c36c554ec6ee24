// Reads a GeoTIFF as the variables that a CF file would have.
import { existsSync } from 'node:fs';
import { range } from '../../../core/arrays.js';
import { InputError } from '../../../core/errors.js';
import { readBytes } from '../../../files/files.js';
import { openTiff, SampleFormat, Tag, type ByteSource, type TiffPage } from '../../../files/tiff.js';
import { dateInName, DAYS_SINCE_1970 } from '../name-dates.js';
import { lengthsOf, pick, product, type Numbers, type Ranges } from './blocks.js';
import { lengthUnitsOf, mappingOf } from './geokeys-to-cf.js';
import { Key, ModelType, type GeoKeys } from './geokeys.js';
import {
  checkShape,
  CUT_SHORT,
  mappingVariable,
  NO_FILL,
  type Attributes,
  type Contents,
  type Variable,
} from './types.js';

const PIXEL_IS_POINT = 2;
const MOST_SIDECAR_BYTES = 2 ** 26;
const ENTITIES: Record<string, string> = { lt: '<', gt: '>', quot: '"', apos: "'", amp: '&' };

/** GDAL's notes on the file, under the band -1, and on each band. */
type Notes = Map<number, Map<string, string>>;

function notesOf(page: TiffPage): Notes {
  const unescape = (text: string): string =>
    text.replace(/&(lt|gt|quot|apos|amp);/g, (_, name: string) => ENTITIES[name]);
  const notes: Notes = new Map();
  for (const [, tag, text] of (page.text(Tag.gdalMetadata) ?? '').matchAll(/<Item\b([^<>]*)>([^<]*)</g)) {
    const band = Number(/\bsample="(\d+)"/.exec(tag)?.[1] ?? -1);
    const name = /\bname="([^"]*)"/.exec(tag)?.[1] ?? '';
    // GDAL escapes its values twice.
    notes.set(
      band,
      (notes.get(band) ?? new Map<string, string>()).set(name, unescape(unescape(text)).trim()),
    );
  }
  return notes;
}

/** The directory has a heading and then one entry a key, each of four numbers: key, tag, count, and value or offset. */
function geoKeysOf(page: TiffPage): GeoKeys {
  const directory = page.numbers(Tag.geoKeys);
  const doubles = page.numbers(Tag.geoDoubles);
  const text = page.text(Tag.geoText) ?? '';
  const keys: GeoKeys = new Map();
  for (let at = 4; at + 4 <= directory.length; at += 4) {
    const [key, tag, count, value] = directory.slice(at, at + 4);
    if (tag === 0 && key > 0) keys.set(key, value);
    if (tag === Tag.geoDoubles && count === 1 && Number.isFinite(doubles[value]))
      keys.set(key, doubles[value]);
    if (tag === Tag.geoText) keys.set(key, text.slice(value, value + count - 1));
  }
  return keys;
}

/** The coordinates of the first pixel's centre, and the steps to the next. Undefined if the file has none. */
function placeOf(page: TiffPage, keys: GeoKeys): { first: number[]; steps: number[] } | undefined {
  const matrix = page.numbers(Tag.transformation);
  const ties = page.numbers(Tag.tiePoints);
  const scale = page.numbers(Tag.pixelScale);
  if (matrix.length === 0 && ties.length === 0) return undefined;
  if (matrix.length > 0 ? matrix[1] !== 0 || matrix[4] !== 0 : scale.length === 0)
    throw new InputError(
      'its grid is rotated, or placed by control points. Straighten it with: gdalwarp IN.tif OUT.tif',
    );
  const steps = matrix.length > 0 ? [matrix[0], matrix[5]] : [scale[0], -scale[1]];
  const corner =
    matrix.length > 0
      ? [matrix[3], matrix[7]]
      : steps.map((step, axis) => ties[3 + axis] - ties[axis] * step);
  const toCentre = keys.get(Key.rasterType) === PIXEL_IS_POINT ? 0 : 0.5;
  return { first: corner.map((value, axis) => value + toCentre * steps[axis]), steps };
}

function coordinate(name: string, values: Float64Array, attributes: Attributes): Variable {
  return {
    name,
    dimensions: [name],
    shape: [values.length],
    attributes,
    read: ([[start, end]]) => values.slice(start, end),
  };
}

function axesOf(page: TiffPage, keys: GeoKeys): Variable[] {
  const place = placeOf(page, keys);
  if (!place) return [];
  const [x, y] = [page.width, page.height].map((length, axis) =>
    new Float64Array(length).map((_, i) => place.first[axis] + i * place.steps[axis]),
  );
  if (keys.get(Key.modelType) === ModelType.geographic)
    return [
      coordinate('lat', y, { standard_name: 'latitude', units: 'degrees_north', axis: 'Y' }),
      coordinate('lon', x, { standard_name: 'longitude', units: 'degrees_east', axis: 'X' }),
    ];
  const units = lengthUnitsOf(keys);
  return [
    coordinate('y', y, { standard_name: 'projection_y_coordinate', units, axis: 'Y' }),
    coordinate('x', x, { standard_name: 'projection_x_coordinate', units, axis: 'X' }),
  ];
}

/** The time of each band, if they are steps: as GDAL keeps it from NetCDF, or as a date in each description. */
function timeOf(notes: Notes, bands: number[]): Variable | undefined {
  const all = notes.get(-1);
  const unitsNote = [...(all?.keys() ?? [])].find(
    (name) => name.endsWith('#units') && all?.get(name)?.includes(' since '),
  );
  const dimension = unitsNote?.split('#')[0] ?? '';
  const kept = bands.map((band) => parseFloat(notes.get(band)?.get(`NETCDF_DIM_${dimension}`) ?? ''));
  const described = bands.map((band) => dateInName(notes.get(band)?.get('DESCRIPTION') ?? '')?.start ?? NaN);
  const areSteps = (times: number[]): boolean =>
    times.every(Number.isFinite) && new Set(times).size === bands.length;
  const attributes = { standard_name: 'time', axis: 'T' };
  if (areSteps(kept)) {
    const [units, calendar] = ['units', 'calendar'].map((name) => all?.get(`${dimension}#${name}`));
    return coordinate('time', Float64Array.from(kept), { ...attributes, units, calendar });
  }
  if (bands.length === 1 || !areSteps(described)) return undefined;
  return coordinate('time', Float64Array.from(described), { ...attributes, units: DAYS_SINCE_1970 });
}

function attributesOf(page: TiffPage, notes: Map<string, string> | undefined): Attributes {
  const number = (name: string): Float64Array | undefined => {
    const value = parseFloat(notes?.get(name) ?? '');
    return Number.isFinite(value) ? Float64Array.of(value) : undefined;
  };
  const { noData } = page;
  const noFill = page.format === SampleFormat.float ? undefined : NO_FILL;
  return {
    _FillValue: noData === undefined || Number.isNaN(noData) ? noFill : Float64Array.of(noData),
    scale_factor: number('SCALE'),
    add_offset: number('OFFSET'),
    units: notes?.get('UNITTYPE') ?? notes?.get('units'),
    standard_name: notes?.get('standard_name'),
    long_name: notes?.get('long_name'),
  };
}

/** Bands x rows x columns. Where an alpha band or a mask is 0, the values are NaN, and so they are floats. */
async function readBands(
  page: TiffPage,
  mask: TiffPage | undefined,
  bands: number[],
  [rows, columns]: Ranges,
): Promise<Numbers> {
  const area = product(lengthsOf([rows, columns]));
  const window = [columns[0], rows[0], columns[1], rows[1]] as [number, number, number, number];
  const read = async (from: TiffPage, own: number[]): Promise<Numbers> =>
    area * bands.length > 0 ? from.read(own, window) : from.allocate(0);
  const interleaved = await read(page, bands);
  const values =
    bands.length === 1
      ? interleaved
      : pick(interleaved, [range(bands.length), range(area).map((pixel) => pixel * bands.length)]);
  const { alpha } = page;
  const opacity = mask ? await read(mask, [0]) : alpha && (await read(page, [alpha.band]));
  if (!opacity) return values;
  const floats = values instanceof Float32Array ? values : new Float64Array(values);
  return floats.map((value, i) => (opacity[i % area] === 0 ? NaN : value));
}

/** GDAL takes what a TIFF's own tags lack from files beside it. Ours would be another reading, so it is refused. */
async function checkSidecars(path: string, page: TiffPage, isPlaced: boolean): Promise<void> {
  const notes = `${path}.aux.xml`;
  const stated = existsSync(notes) ? (await readBytes(notes, MOST_SIDECAR_BYTES)).toString('latin1') : '';
  const worldFile = ['.tfw', '.tifw', '.wld']
    .map((ending) => path.replace(/\.[^./]*$|$/, ending))
    .find(existsSync);
  const addsToTags =
    /<Scale>(?!1<)|<Offset>(?!0<)/.test(stated) ||
    (page.noData === undefined && stated.includes('<NoDataValue')) ||
    (!isPlaced && stated.includes('<GeoTransform>'));
  const sidecar = addsToTags ? notes : !isPlaced && worldFile;
  if (sidecar)
    throw new InputError(
      `part of its meaning is in ${sidecar}. Make one file of the two with: gdal_translate IN.tif OUT.tif`,
    );
}

export async function openGeotiff(source: ByteSource, path: string): Promise<Contents> {
  const pages = await openTiff(source);
  const [page] = pages;
  const mask = pages
    .slice(1)
    .find((one) => one.isMask && one.width === page.width && one.height === page.height);
  if (pages.slice(1).some((one) => !one.isMask))
    throw new InputError('it has several pages. Give each as a file with its date in its name');
  if (!(page.bands >= 1 && page.bands < 2 ** 16)) throw new InputError(CUT_SHORT);
  for (const side of [page.height, page.width]) checkShape('a side of it', [side], 0);
  const keys = geoKeysOf(page);
  const notes = notesOf(page);
  const axes = axesOf(page, keys);
  await checkSidecars(path, page, axes.length > 0);
  const mapping = keys.has(Key.modelType) ? mappingVariable('crs', mappingOf(keys)) : undefined;
  const dimensions = axes.length > 0 ? axes.map(({ name }) => name) : ['y', 'x'];
  const shape = [page.height, page.width];
  const bands = range(page.bands).filter((band) => band !== page.alpha?.band);
  const time = timeOf(notes, bands);
  const variables = new Map(
    [...axes, mapping, time].flatMap((one) => (one ? [[one.name, one] as const] : [])),
  );

  const describe = (band: number, unnamed: string): Pick<Variable, 'name' | 'attributes'> => {
    const own = notes.get(band);
    const given = own?.get('NETCDF_VARNAME') ?? own?.get('DESCRIPTION');
    // A description that holds a date differs from file to file, so it names no variable.
    const name = given && !dateInName(given) ? given.replace(/[^\p{L}\p{N}_]+/gu, '_') : unnamed;
    return {
      name: variables.has(name) ? unnamed : name,
      attributes: { ...attributesOf(page, own), grid_mapping: mapping?.name },
    };
  };
  const add = (variable: Variable): unknown => variables.set(variable.name, variable);
  if (time) {
    const packings = bands.map((band) =>
      ['SCALE', 'OFFSET'].map((name) => notes.get(band)?.get(name)).join(),
    );
    if (new Set(packings).size > 1)
      throw new InputError(
        'its steps are scaled differently. Convert it with: gdal_translate -unscale -ot Float32 IN.tif OUT.tif',
      );
    add({
      ...describe(bands[0], 'value'),
      dimensions: ['time', ...dimensions],
      shape: [bands.length, ...shape],
      read: ([steps, ...rest]) => readBands(page, mask, bands.slice(...steps), rest),
    });
  } else {
    for (const band of bands) {
      const read: Variable['read'] = (ranges) => readBands(page, mask, [band], ranges);
      add({ ...describe(band, bands.length > 1 ? `Band${band + 1}` : 'value'), dimensions, shape, read });
    }
  }
  return { attributes: {}, variables };
}
