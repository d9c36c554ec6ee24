// The rows and columns of a grid that a region takes.
import { extent, range } from '../../../core/arrays.js';
import { OptionError } from '../../../core/errors.js';
import type { Region } from '../../data/grid.js';
import type { Floats } from '../formats/blocks.js';

/** Coordinates in single precision may fall this far outside a bound that they were meant to meet. */
const ROUNDING = 2e-5;

export interface Cut {
  columns: number[];
  rows: number[];
  /** For each column taken: the turns of 360 degrees that keep longitudes rising across the file's seam. */
  shifts?: number[];
  /** Rows x columns taken: 1 for a cell in the region, where the region is no rectangle of cells. */
  inside?: Uint8Array;
}

/** The latitude and the longitude of each cell: rows x columns. */
export interface Positions {
  lat: Floats;
  lon: Floats;
}

/** Moves a longitude by whole turns to just east of the region's western side. */
const shiftOf = (lon: number, [west]: Region): number => -360 * Math.floor((lon - west + ROUNDING) / 360);

const isBetween = (value: number, low: number, high: number): boolean =>
  value >= low - ROUNDING && value <= high + ROUNDING;

function holdsLongitude(region: Region, lon: number): boolean {
  const [west, , east] = region;
  return isBetween(lon + shiftOf(lon, region), west, east < west ? east + 360 : east);
}

function empty(name: string, x: ArrayLike<number>, y: ArrayLike<number>): OptionError {
  const [[west, east], [south, north]] = [x, y].map((values) =>
    extent(Float64Array.from(values).filter(Number.isFinite)),
  );
  const spans = [west, south, east, north].map((bound) => Number(bound.toPrecision(7)));
  return new OptionError('region', `it holds none of ${name}, which spans ${spans.join()}`);
}

/** On a grid with an axis for each coordinate. The region is in the units of those axes. */
export function cutAxes(
  name: string,
  x: Float64Array,
  y: Float64Array,
  geographic: boolean,
  region: Region,
): Cut {
  const [west, south, east, north] = region;
  const rows = range(y.length).filter((row) => isBetween(y[row], south, north));
  const columns = range(x.length).filter((column) =>
    geographic ? holdsLongitude(region, x[column]) : isBetween(x[column], west, east),
  );
  if (columns.length === 0 || rows.length === 0) throw empty(name, x, y);
  const shiftAt = (column: number): number => shiftOf(x[column], region);
  if (!geographic || columns.every((column) => shiftAt(column) === shiftAt(columns[0])))
    return { columns, rows };
  const lonAt = (column: number): number => x[column] + shiftAt(column);
  columns.sort((a, b) => lonAt(a) - lonAt(b));
  // A file may hold its seam twice, as -180 and as 180.
  const once = columns.filter((column, i) => i === 0 || lonAt(column) - lonAt(columns[i - 1]) > 2 * ROUNDING);
  return { columns: once, rows, shifts: once.map(shiftAt) };
}

/** On a curvilinear grid: the least rectangle of cells that holds the region. */
export function cutCurvilinear(name: string, { lat, lon }: Positions, width: number, region: Region): Cut {
  const isInside = (cell: number): boolean =>
    isBetween(lat[cell], region[1], region[3]) && holdsLongitude(region, lon[cell]);
  const usedColumns = new Uint8Array(width);
  const usedRows = new Uint8Array(lat.length / width);
  for (let cell = 0; cell < lat.length; cell++)
    if (isInside(cell)) usedColumns[cell % width] = usedRows[Math.floor(cell / width)] = 1;
  if (!usedRows.includes(1)) throw empty(name, lon, lat);
  const [columns, rows] = [usedColumns, usedRows].map((used) =>
    range(used.lastIndexOf(1) + 1).slice(used.indexOf(1)),
  );
  const inside = new Uint8Array(rows.length * columns.length).map((_, i) =>
    Number(isInside(rows[Math.floor(i / columns.length)] * width + columns[i % columns.length])),
  );
  return { columns, rows, inside };
}
