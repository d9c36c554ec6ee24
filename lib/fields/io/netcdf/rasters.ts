// Filled fields as GeoTIFFs.
import { range } from '../../../core/arrays.js';
import { UsageError } from '../../../core/errors.js';
import { clockOf } from '../../data/calendar.js';
import { axesOf, cellCount, type Axis } from '../../data/grid.js';
import { pick, type Numbers } from '../formats/blocks.js';
import { encodeGeotiff, type Band, type Georeference, type Notes } from '../formats/geotiff-write.js';
import { keysOf } from '../formats/projection.js';
import { isMapping, textOf } from '../formats/types.js';
import { isoDate } from '../name-dates.js';
import type { Frame, Like } from './frames.js';
import { isLatitude } from './layout.js';
import { safeName, type Layer } from './write.js';

/** Of a cell: how far a centre may lie from its place on an even grid. */
const UNEVENNESS = 0.02;
const MOST_BANDS = 2 ** 16 - 1;

const refusal = (reason: string): UsageError =>
  new UsageError(`a GeoTIFF cannot hold this field, since ${reason}. Write a .nc file.`);

/** The least centre along an axis, and the width of its cells. */
function spacingOf({ positions, falls }: Axis): { least: number; width: number } {
  const last = positions.length - 1;
  const width = (positions[last] - positions[0]) / last || 1;
  if (positions.some((position, i) => Math.abs(position - positions[0] - i * width) > UNEVENNESS * width))
    throw refusal('its cells are not evenly spaced');
  return { least: falls ? -positions[last] : positions[0], width };
}

const hasRowCoordinates = (metadata: Like['metadata']): boolean =>
  metadata?.companions.some(({ dimensions }) => dimensions.join() === metadata.roles.y) ?? true;

/** Refuses a grid that a GeoTIFF would put in the wrong place. */
export function georeferenceOf({ grid, metadata }: Like): Georeference {
  const companions = metadata?.companions ?? [];
  const mapping = companions.find(({ attributes }) => isMapping(attributes))?.attributes;
  const across = companions.find(({ name }) => name === metadata?.roles.x);
  const metresEach = /^(km|kilomet(er|re)s?)$/.test(textOf(across?.attributes, 'units') ?? '') ? 1000 : 1;
  const keys =
    grid.geographic || (mapping && across)
      ? keysOf(mapping ?? {}, grid.geographic ?? false, metresEach)
      : undefined;
  if (!keys && (mapping || companions.some(isLatitude)))
    throw refusal('its grid is curvilinear, or has a projection that GeoTIFF lacks');
  const [x, y] = axesOf(grid).map(spacingOf);
  // Rows without coordinates stay in their order, and count down from 0.
  const top = hasRowCoordinates(metadata) ? y.least + (grid.y.length - 0.5) * y.width : 0;
  return {
    width: grid.x.length,
    height: grid.y.length,
    west: metresEach * (x.least - x.width / 2),
    north: metresEach * top,
    cellWidth: metresEach * x.width,
    cellHeight: metresEach * y.width,
    keys,
  };
}

function labelOf({ times, timeUnits, calendar }: Frame, step: number): string {
  const clock = clockOf(timeUnits, calendar);
  return clock
    ? isoDate(clock.origin + clock.unit * times[step], calendar)
    : `step_${String(step).padStart(6, '0')}`;
}

/** A variable's estimate, its standard error and its flag, each with a way to get one step's band. */
function seriesOf({
  name: given,
  frame,
  mean,
  standardError,
  flags,
}: Layer): { name: string; bandAt: (step: number, description: string) => Band }[] {
  const { grid, times, units, metadata } = frame;
  const [across, down] = axesOf(grid);
  const rows = range(grid.y.length).map((row) => row * grid.x.length);
  const columns = range(grid.x.length);
  const northUp = [
    down.falls || !hasRowCoordinates(metadata) ? rows : rows.reverse(),
    across.falls ? columns.reverse() : columns,
  ];
  const all: [suffix: string, values: Numbers, notes: Notes][] = [
    ['', mean, { UNITTYPE: units, standard_name: textOf(metadata?.attributes, 'standard_name') }],
    ['_standard_error', standardError, { UNITTYPE: units }],
    ['_flag', flags, { flag_values: '0 1', flag_meanings: 'observed filled' }],
  ];
  return all.map(([suffix, values, notes]) => {
    const name = safeName(given) + suffix;
    const bandAt = (step: number, description: string): Band => ({
      // These notes are the ones that GDAL makes of a NetCDF variable, and turns back into one.
      notes: {
        DESCRIPTION: description,
        ...notes,
        NETCDF_VARNAME: name,
        NETCDF_DIM_time: String(times[step]),
      },
      values() {
        const map = new Float32Array(pick(values.subarray(step * cellCount(grid)), northUp));
        return values === flags ? map.map((flag) => (flag < 0 ? NaN : flag)) : map;
      },
    });
    return { name, bandAt };
  });
}

/**
 * With `eachStep`, one file a step, whose bands are the estimate, its standard error and its flag. Otherwise one
 * file for each of those, whose bands are the steps. Each file comes with the name that tells it from the others.
 */
export function encodeRasters(request: {
  layers: Layer[];
  eachStep: boolean;
  history: string;
}): [name: string, bytes: Uint8Array][] {
  const { layers, eachStep, history } = request;
  const { frame } = layers[0];
  const place = georeferenceOf(frame);
  const notes = { history, 'time#units': frame.timeUnits, 'time#calendar': frame.calendar };
  const steps = range(frame.times.length);
  const series = layers.flatMap(seriesOf);
  if (eachStep)
    return steps.map((step) => [
      `${series[0].name}_${labelOf(frame, step).replaceAll(':', '')}`,
      encodeGeotiff(
        place,
        series.map(({ name, bandAt }) => bandAt(step, name)),
        notes,
      ),
    ]);
  if (steps.length > MOST_BANDS) throw refusal(`it has more than ${MOST_BANDS} steps`);
  return series.map(({ name, bandAt }) => [
    name,
    encodeGeotiff(
      place,
      steps.map((step) => bandAt(step, labelOf(frame, step))),
      notes,
    ),
  ]);
}
