// Where point measurements are: their distinct places, the fixed stations, and a grid to lay over them.
import { clamp, extent, indicesWhere, median, tabulate } from '../../core/arrays.js';
import { signedDegrees, type Region } from './grid.js';
import { checkCells } from './limits.js';
import { distinct, Groups, orderOf } from './order.js';
import type { Grid, Places, Points } from './types.js';

/** A place that is measured this often is a station, and may differ from the field about it. */
const STATION_VISITS = 5;
/** The most cells of a grid that is laid over points without a spacing. */
const MOST_CELLS = 20_000;
/** In degrees: a grid over points is stretched to any place this near, however small it is. */
const LEAST_REACH = 2;

const rounded = (degrees: number): number => Math.round(1e6 * degrees);
const acrossOf = (lon: number, geographic?: boolean): number => (geographic ? signedDegrees(lon) : lon);

/** The same for both ways of writing a longitude. */
export const placeKey = (lon: number, lat: number, geographic?: boolean): string =>
  `${rounded(acrossOf(lon, geographic))} ${rounded(lat)}`;

/** The rows at each place, in an order that does not depend on the file's. */
export function sitesOf({ lat, lon }: Places, geographic?: boolean): Groups {
  const rows = tabulate(lat.length, (i) => rounded(lat[i]));
  const columns = tabulate(lon.length, (i) => rounded(acrossOf(lon[i], geographic)));
  return new Groups(rows, columns);
}

/** The longitude and latitude of each. */
export function stationsOf(points: Points, geographic?: boolean): Float64Array {
  const sites = sitesOf(points, geographic);
  const stations: number[] = [];
  let fixed = 0;
  let all = 0;
  for (let site = 0; site < sites.length; site++) {
    const rows = sites.members(site);
    const visits = rows.reduce((count, row) => count + Number(!Number.isNaN(points.values[row])), 0);
    all += visits;
    if (visits < STATION_VISITS) continue;
    fixed += visits;
    stations.push(acrossOf(points.lon[rows[0]], geographic), points.lat[rows[0]]);
  }
  // Where most measurements are on the move, there are no stations to speak of.
  return new Float64Array(2 * fixed < all ? [] : stations);
}

/** The bounds of the places, with the shortest span of longitudes that holds them all. */
function regionOf(lists: readonly Places[]): Region {
  const bounds = (key: 'lat' | 'lon'): [number, number] =>
    extent(lists.flatMap((places) => (places[key].length > 0 ? extent(places[key]) : [])));
  const [south, north] = bounds('lat');
  const [west, east] = bounds('lon');
  if (east - west <= 180) return [west, south, east, north];
  const [{ lon: first }, { lon: second } = { lon: [] }] = lists;
  const sorted = distinct(first.length + second.length, (i) =>
    signedDegrees(i < first.length ? first[i] : second[i - first.length]),
  );
  const gaps = tabulate(sorted.length, (i) => (sorted.at(i + 1) ?? sorted[0] + 360) - sorted[i]);
  const widest = gaps.indexOf(extent(gaps)[1]);
  const start = sorted[(widest + 1) % sorted.length];
  return [start, south, start + 360 - gaps[widest], north];
}

/** On a track, a point is usually nearer the one before than this share of the whole region. */
const TRACK_STRIDE = 0.05;

/** Whether the points, in order of time, are those of one ship or float. */
export function isTrack(points: Places): boolean {
  const { times, lat, lon } = points;
  const [west, south, east, north] = regionOf([points]);
  const order = orderOf(Float64Array.from(times));
  const strides = Array.from(order.subarray(1), (row, i) =>
    Math.hypot(lat[row] - lat[order[i]], signedDegrees(lon[row] - lon[order[i]])),
  );
  return median(strides) < TRACK_STRIDE * Math.max(east - west, north - south);
}

/** A spacing that leaves a few cells between neighbouring points. */
function spacingOf(points: Places, wide: number, tall: number): number {
  const steps = new Groups(tabulate(points.times.length, (i) => points.times[i]));
  const counts = tabulate(steps.length, (step) => steps.members(step).length);
  const usual = counts[orderOf(counts)[counts.length >> 1]];
  const cells = clamp(9 * Math.min(sitesOf(points, true).length, 10 * usual), 400, MOST_CELLS);
  const side = Math.max(wide, tall) || 1;
  return Number(Math.max(Math.sqrt((wide * tall) / cells), side / 1000 + side / cells).toPrecision(2));
}

/** The places that are no farther from a region than its own size. The points say nothing of the others. */
function within([west, south, east, north]: Region, { times, lat, lon }: Places): Places {
  const reach = Math.max(LEAST_REACH, east - west, north - south);
  const near = indicesWhere(
    0,
    lat.length,
    (i) =>
      Math.abs(lat[i] - (south + north) / 2) <= (north - south) / 2 + reach &&
      Math.abs(signedDegrees(lon[i] - (west + east) / 2)) <= (east - west) / 2 + reach,
  );
  const [ownTimes, ownLat, ownLon] = [times, lat, lon].map((values) =>
    Float64Array.from(near, (i) => values[i]),
  );
  return { times: ownTimes, lat: ownLat, lon: ownLon };
}

export interface GridLayout {
  /** In degrees. */
  spacing?: number;
  region?: Region;
}

/** A grid over a region, or else over the points and those of the `wanted` places that are near them. */
export function gridOver(points: Places, wanted: Places | undefined, { spacing, region }: GridLayout): Grid {
  const [west, south, end, north] =
    region ?? regionOf(wanted ? [points, within(regionOf([points]), wanted)] : [points]);
  const east = end < west ? end + 360 : end;
  const step = spacing ?? spacingOf(points, east - west, north - south);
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
