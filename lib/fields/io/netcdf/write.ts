// Filled fields as the variables of a CF-conforming file.
import { range } from '../../../core/arrays.js';
import { UsageError } from '../../../core/errors.js';
import type { Field } from '../../data/types.js';
import type { Filled } from '../../inference/posterior.js';
import { encodeHdf5 } from './hdf5.js';
import {
  namesIn,
  pick,
  stridesOf,
  textOf,
  type Attributes,
  type Metadata,
  type Numbers,
  type Stored,
} from './types.js';
import { PACKING } from './unpack.js';

/** What is known about a field apart from its values. */
export interface Frame extends Pick<Field, 'name' | 'units' | 'grid' | 'timeUnits' | 'calendar'> {
  times: ArrayLike<number>;
  metadata?: Metadata;
}

const STALE = [
  ...PACKING,
  'actual_range',
  'unpacked_valid_range',
  'ancillary_variables',
  'cell_measures',
  '_ChunkSizes',
  'least_significant_digit',
];
const STALE_GLOBALS = /^(geospatial_(lat|lon)_(min|max)|geospatial_bounds|\w+most_\w+itude|uuid)$/i;

function madeUp({ grid, times, timeUnits, calendar, units }: Frame): Metadata {
  const coordinate = (name: string, values: ArrayLike<number>, attributes: Attributes): Stored => ({
    ...{ name, attributes, dimensions: [name], shape: [values.length] },
    data: Float64Array.from(values),
  });
  const { geographic } = grid;
  const roles = geographic ? { time: 'time', y: 'lat', x: 'lon' } : { time: 'time', y: 'y', x: 'x' };
  const companions = [
    coordinate(
      'time',
      times,
      timeUnits
        ? { standard_name: 'time', axis: 'T', units: timeUnits, calendar: calendar ?? 'standard' }
        : { long_name: 'time' },
    ),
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

function variablesOf(
  frames: readonly Frame[],
  filled: readonly Filled[],
): { globals: Attributes; variables: Stored[] } {
  const all = frames.map((frame) => frame.metadata ?? madeUp(frame));
  const companions = new Map(
    all
      .flatMap((one) => one.companions)
      .reverse()
      .map((one) => [one.name, one]),
  );
  /** Without references to variables that are not written. */
  const tidy = (attributes: Attributes, dropped: readonly string[]): Attributes => {
    const kept = Object.fromEntries(Object.entries(attributes).filter(([key]) => !dropped.includes(key)));
    for (const key of ['coordinates', 'bounds', 'climatology', 'grid_mapping']) {
      const names = namesIn(kept, key);
      if (names.some((name) => !companions.has(name)))
        kept[key] = names.filter((name) => companions.has(name)).join(' ') || undefined;
    }
    return kept;
  };
  // CF allows no gaps in coordinates.
  const variables = [...companions.values()].reverse().map((one) => ({
    ...one,
    attributes: tidy(one.attributes, one.dimensions[0] === one.name ? ['_FillValue', 'missing_value'] : []),
  }));

  filled.forEach(({ name: given, mean, standardError, flags }, v) => {
    const { dimensions, roles, attributes: original } = all[v];
    const { times, grid } = frames[v];
    const order = [roles.time, roles.y, roles.x];
    const lengths = [times.length, grid.y.length, grid.x.length];
    const axes = dimensions.map((dimension) => order.indexOf(dimension));
    const shape = axes.map((axis) => lengths[axis] ?? 1);
    const strides = stridesOf(lengths);
    const asRead = (data: Numbers): Numbers =>
      axes.filter((axis) => axis >= 0).every((axis, i) => axis === i)
        ? data
        : pick(
            data,
            axes.map((axis, i) => range(shape[i]).map((index) => index * (strides[axis] ?? 0))),
          );
    const name = given.replace(/[/\p{Cc}]|^[^\p{L}\p{N}_]/gu, '_');
    const add = (suffix: string, data: Numbers, attributes: Attributes): void => {
      if (variables.some((other) => other.name === name + suffix))
        throw new UsageError(`two variables of the output would be named ${name + suffix}. Rename one.`);
      variables.push({ name: name + suffix, dimensions, shape, attributes, data: asRead(data) });
    };
    const single = (data: Numbers): Float32Array =>
      data instanceof Float32Array ? data : new Float32Array(data);
    const own = tidy(original, STALE);
    const [title, standard] = [textOf(own, 'long_name') ?? name, textOf(own, 'standard_name')];
    const { coordinates, grid_mapping, units } = own;
    const _FillValue = Float32Array.of(NaN);
    add('', single(mean), {
      _FillValue,
      ...own,
      long_name: title,
      ancillary_variables: `${name}_standard_error ${name}_flag`,
    });
    add('_standard_error', single(standardError), {
      ...{ _FillValue, units, coordinates, grid_mapping },
      long_name: `standard error of ${title}`,
      standard_name: standard && !standard.includes(' ') ? `${standard} standard_error` : undefined,
    });
    add('_flag', flags, {
      ...{ _FillValue: Int8Array.of(-1), coordinates, grid_mapping },
      long_name: `origin of ${title}`,
      flag_values: Int8Array.of(0, 1),
      flag_meanings: 'observed filled',
    });
  });

  const globals = Object.fromEntries(
    Object.entries(all.at(0)?.globals ?? {}).filter(([key]) => !STALE_GLOBALS.test(key)),
  );
  const history = [textOf(globals, 'history'), 'Gaps filled by sparse-frame, with probabilistic PCA']
    .filter(Boolean)
    .join('\n');
  return { globals: { ...globals, Conventions: 'CF-1.8', history }, variables };
}

export function encodeNetcdf({ frames, filled }: { frames: Frame[]; filled: Filled[] }): Promise<Uint8Array> {
  const { globals, variables } = variablesOf(frames, filled);
  return encodeHdf5(globals, variables);
}
