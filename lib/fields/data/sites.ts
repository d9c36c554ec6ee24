// Where point measurements are: their distinct places, the fixed stations, and a grid to lay over them.
import { clamp, extent } from '../../core/arrays.js';
import { forEach, tabulate } from '../../core/loops.js';
import { breathe } from '../../core/tasks.js';
import { signedDegrees, type Region } from './grid.js';
import { checkCells } from './limits.js';
import { distinct, Groups, orderOf } from './order.js';
import type { Grid, Places, Points } from './types.js';

/** A place that is measured this often is a station, and may differ from the field about it. */
const STATION_VISITS = 5;
/** The most cells of a grid that is laid over points without a spacing. */
const MOST_CELLS = 20_000;

const rounded = (degrees: number): number => Math.round(1e6 * degrees);
const acrossOf = (lon: number, geographic?: boolean): number => (geographic ? signedDegrees(lon) : lon);

/** The same for both ways of writing a longitude. */
export const placeKey = (lon: number, lat: number, geographic?: boolean): string =>
  `${rounded(acrossOf(lon, geographic))} ${rounded(lat)}`;

/** The rows at each place, in an order that does not depend on the file's. */
export async function sitesOf({ lat, lon }: Places, geographic?: boolean): Promise<Groups> {
  return Groups.of(
    await tabulate(lat.length, (i) => rounded(lat[i])),
    await tabulate(lon.length, (i) => rounded(acrossOf(lon[i], geographic))),
  );
}

/** The longitude and latitude of each. */
export async function stationsOf(points: Points, geographic?: boolean): Promise<Float64Array> {
  const sites = await sitesOf(points, geographic);
  const stations: number[] = [];
  let [fixed, all] = [0, 0];
  const visit = (site: number): void => {
    const rows = sites.members(site);
    const visits = rows.reduce((count, row) => count + Number(!Number.isNaN(points.values[row])), 0);
    all += visits;
    if (visits < STATION_VISITS) return;
    fixed += visits;
    stations.push(acrossOf(points.lon[rows[0]], geographic), points.lat[rows[0]]);
  };
  await forEach(sites.length, visit, 4 + points.values.length / sites.length);
  // Where most measurements are on the move, there are no stations to speak of.
  return new Float64Array(2 * fixed < all ? [] : stations);
}

/** The bounds of the places, with the shortest span of longitudes that holds them all. */
async function regionOf(lists: readonly Places[]): Promise<Region> {
  const bounds = (key: 'lat' | 'lon'): [number, number] =>
    extent(lists.flatMap((places) => (places[key].length > 0 ? extent(places[key]) : [])));
  const [south, north] = bounds('lat');
  await breathe();
  const [west, east] = bounds('lon');
  if (east - west <= 180) return [west, south, east, north];
  const [{ lon: first }, { lon: second } = { lon: [] }] = lists;
  const sorted = await distinct(first.length + second.length, (i) =>
    signedDegrees(i < first.length ? first[i] : second[i - first.length]),
  );
  const gaps = await tabulate(sorted.length, (i) => (sorted.at(i + 1) ?? sorted[0] + 360) - sorted[i]);
  const widest = gaps.indexOf(extent(gaps)[1]);
  const start = sorted[(widest + 1) % sorted.length];
  return [start, south, start + 360 - gaps[widest], north];
}

/** A spacing that leaves a few cells between neighbouring points. */
async function spacingOf(points: Places, wide: number, tall: number): Promise<number> {
  const steps = await Groups.of(await tabulate(points.times.length, (i) => points.times[i]));
  const counts = await tabulate(steps.length, (step) => steps.members(step).length, 4);
  const usual = counts[(await orderOf(counts))[counts.length >> 1]];
  const cells = clamp(9 * Math.min((await sitesOf(points, true)).length, 10 * usual), 400, MOST_CELLS);
  const side = Math.max(wide, tall) || 1;
  return Number(Math.max(Math.sqrt((wide * tall) / cells), side / 1000 + side / cells).toPrecision(2));
}

/** A grid over a region, or else over the points and the `wanted` places. */
export async function gridOver(
  points: Places,
  { wanted, spacing, region }: { wanted?: Places; spacing?: number; region?: Region } = {},
): Promise<Grid> {
  const [west, south, end, north] = region ?? (await regionOf(wanted ? [points, wanted] : [points]));
  const east = end < west ? end + 360 : end;
  const step = spacing ?? (await spacingOf(points, east - west, north - south));
  const firstOf = (from: number): number => Math.floor(from / step + 1e-9);
  const countOf = (from: number, to: number): number => Math.ceil(to / step - 1e-9) - firstOf(from) + 1;
  const centres = (from: number, length: number): number[] =>
    Array.from({ length }, (_, i) => Number(((firstOf(from) + i) * step).toPrecision(12)));
  const around = Math.ceil(360 / step - 1e-9);
  const columns = Math.min(countOf(west, east - west > 300 && !region ? west + 360 : east), around);
  const rows = countOf(south, north);
  checkCells(columns * rows);
  return {
    x: centres(west, columns),
    y: [...new Set(centres(south, rows).map((lat) => clamp(lat, -90, 90)))],
    geographic: true,
  };
}
