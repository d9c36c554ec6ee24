// The coordinates that a filled field is written with: its input's, on the times that were filled.
import { clockOf, converter, DAY_MS } from '../../data/calendar.js';
import type { Field } from '../../data/types.js';
import { namesIn, type Attributes, type Stored } from '../formats/types.js';
import type { Metadata } from './types.js';

/** What is known about a field apart from its values. */
export interface Frame extends Pick<Field, 'name' | 'units' | 'grid' | 'timeUnits' | 'calendar'> {
  /** In `timeUnits`. They may be other than the metadata's, as on a regular axis. */
  times: ArrayLike<number>;
  metadata?: Metadata;
}

export type Like = Omit<Frame, 'times'> & Pick<Field, 'times'>;

/** About ten milliseconds. */
const SAME_DAYS = 1e-7;

/** A field's frame on the times of a posterior, which are days since 1970 if the field's units are dates. */
export function frameOf(
  { name, units, grid, timeUnits, calendar, metadata, times: own }: Like,
  days?: ArrayLike<number>,
): Frame {
  const days1970 = { origin: 0, unit: 1 };
  const clock = clockOf(timeUnits, calendar);
  const { origin, unit } = clock ?? days1970;
  const given = Float64Array.from(days ?? []);
  const isOwn =
    own &&
    (!days ||
      (own.length === days.length &&
        given.every((day, i) => Math.abs(origin + unit * own[i] - day) < SAME_DAYS)));
  const fromMilliseconds = converter({ origin: 0, unit: 1 / DAY_MS }, clock ?? days1970);
  const times = isOwn ? own : given.map((day) => (clock ? fromMilliseconds(Math.round(day * DAY_MS)) : day));
  return { name, units, grid, timeUnits, calendar, metadata, times };
}

const coordinate = (name: string, values: ArrayLike<number>, attributes: Attributes): Stored => ({
  name,
  dimensions: [name],
  shape: [values.length],
  attributes,
  data: Float64Array.from(values),
});

function timeCoordinate({ times, timeUnits, calendar = 'standard' }: Frame): Stored {
  const attributes = timeUnits
    ? { standard_name: 'time', axis: 'T', units: timeUnits, calendar }
    : { long_name: 'time', axis: 'T' };
  return coordinate('time', times, attributes);
}

/** For a field that came from no file. */
function madeUp(frame: Frame): Metadata {
  const { grid, units } = frame;
  const { geographic } = grid;
  const roles = geographic ? { time: 'time', y: 'lat', x: 'lon' } : { time: 'time', y: 'y', x: 'x' };
  const companions = [
    timeCoordinate(frame),
    coordinate(roles.y, grid.y, {
      axis: 'Y',
      ...(geographic && { standard_name: 'latitude', units: 'degrees_north' }),
    }),
    coordinate(roles.x, grid.x, {
      axis: 'X',
      ...(geographic && { standard_name: 'longitude', units: 'degrees_east' }),
    }),
  ];
  return { dimensions: Object.values(roles), roles, attributes: { units }, globals: {}, companions };
}

/** Each new step reaches as far before and after its time as the nearest old step does. */
function movedBounds(bounds: Stored, oldTimes: ArrayLike<number>, times: ArrayLike<number>): Stored {
  const data = new Float64Array(2 * times.length);
  for (let step = 0, nearest = 0; step < times.length; step++) {
    const time = times[step];
    while (Math.abs(oldTimes[nearest + 1] - time) < Math.abs(oldTimes[nearest] - time)) nearest++;
    for (const side of [0, 1])
      data[2 * step + side] = bounds.data[2 * nearest + side] + (time - oldTimes[nearest]);
  }
  return { ...bounds, shape: [times.length, 2], data };
}

export function metadataOf(frame: Frame): Metadata {
  const { metadata, times } = frame;
  if (!metadata) return madeUp(frame);
  const dimension = metadata.roles.time;
  // The reader puts the time first among what changes.
  const changing = metadata.companions.filter(({ dimensions }) => dimensions.includes(dimension));
  const [old] = changing;
  if (old.data.length === times.length && old.data.every((time, i) => time === times[i])) return metadata;
  const bounds = changing.filter(({ name }) => namesIn(old.attributes, 'bounds').includes(name));
  const companions = [
    { ...old, shape: [times.length], data: Float64Array.from(times) },
    ...bounds.map((one) => movedBounds(one, old.data, times)),
    ...metadata.companions.filter((one) => !changing.includes(one)),
  ];
  return { ...metadata, companions };
}
