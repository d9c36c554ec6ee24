// Finds the data variable of a file, and which of its dimensions are time, y and x.
import { describe, InputError, OptionError } from '../../../core/errors.js';
import { clockOf } from '../../data/calendar.js';
import { namesIn, textOf, type Header, type OpenFile, type Roles, type Variable } from './types.js';

export const isLatitude = ({ name, attributes }: Pick<Header, 'name' | 'attributes'>): boolean =>
  /^degrees?_?n/i.test(textOf(attributes, 'units') ?? '') ||
  /^lat(itude)?$/i.test(textOf(attributes, 'standard_name') ?? name);

export const isLongitude = ({ name, attributes }: Pick<Header, 'name' | 'attributes'>): boolean =>
  /^degrees?_?e/i.test(textOf(attributes, 'units') ?? '') ||
  /^lon(g|gitude)?$/i.test(textOf(attributes, 'standard_name') ?? name);

const isTime = ({ attributes }: Pick<Header, 'attributes'>): boolean =>
  clockOf(textOf(attributes, 'units')) !== undefined;

/** The variable that gives a dimension's values. It need not share its name. */
export function coordinateOf({ variables }: OpenFile, dimension: string): Variable | undefined {
  const along = [...variables.values()].filter(
    ({ dimensions }) => dimensions.length === 1 && dimensions[0] === dimension,
  );
  return (
    along.find(({ name }) => name === dimension) ??
    along.find((one) => isLatitude(one) || isLongitude(one) || isTime(one))
  );
}

function roleOf(file: OpenFile, dimension: string): keyof Roles | 'z' | undefined {
  const coordinate = coordinateOf(file, dimension) ?? {
    name: dimension,
    attributes: {},
  };
  const axis = textOf(coordinate.attributes, 'axis')?.toUpperCase();
  if (axis === 'T' || isTime(coordinate) || /^(t|time.*|dates?|days?|months?)$/i.test(dimension))
    return 'time';
  if (axis === 'Y' || isLatitude(coordinate) || /^(y|nj|rows?|rlat)$/i.test(dimension)) return 'y';
  if (axis === 'X' || isLongitude(coordinate) || /^(x|ni|col(umn)?s?|rlon)$/i.test(dimension)) return 'x';
  return axis === 'Z' ||
    'positive' in coordinate.attributes ||
    /^(z|depth|z?lev(el)?|height)$/i.test(dimension)
    ? 'z'
    : undefined;
}

/** Dimensions that do not say what they are count as x, y and time from the last back. Time may be absent. */
function findRoles(file: OpenFile, { dimensions, shape }: Header): Partial<Roles> {
  const said = dimensions.map((dimension) => roleOf(file, dimension));
  const silent = dimensions.filter((_, axis) => said[axis] === undefined && shape[axis] > 1);
  const take = (role: keyof Roles): string | undefined =>
    said.includes(role) ? dimensions[said.indexOf(role)] : silent.pop();
  return { x: take('x'), y: take('y'), time: take('time') };
}

export function rolesOf(file: OpenFile, variable: Header): Omit<Roles, 'time'> & Partial<Roles> {
  const { x, y, time } = findRoles(file, variable);
  const { name, dimensions, shape } = variable;
  if (x === undefined || y === undefined || new Set(dimensions).size < dimensions.length)
    throw new InputError(
      `${name} has the dimensions (${dimensions.join(', ')}), and a grid needs rows and columns. Give stations as CSV`,
    );
  const extra = dimensions.find((dimension, axis) => shape[axis] !== 1 && ![x, y, time].includes(dimension));
  if (extra)
    throw new InputError(
      `${name} also varies along ${extra}. Take one level, for example with: ncks -d ${extra},0 IN.nc OUT.nc`,
    );
  return { x, y, time };
}

/** The time of a file that has no time dimension. */
export const loneTimeOf = ({ variables }: OpenFile): Variable | undefined =>
  [...variables.values()]
    .filter((one) => one.shape.every((length) => length === 1) && isTime(one))
    .sort((a, b) => Number(b.name === 'time') - Number(a.name === 'time'))[0];

export const isQuality = ({ name }: Header): boolean => /qual|(^|_)qc($|_)/i.test(name);

/** The variables that could be filled, leaving out those that only describe others. */
export function candidatesOf(file: OpenFile, used: readonly string[]): Variable[] {
  const all = [...file.variables.values()];
  const listed = all.flatMap(({ attributes }) =>
    ['bounds', 'coordinates', 'ancillary_variables'].flatMap((key) => namesIn(attributes, key)),
  );
  const gridded = all.filter((variable) => {
    const { x, y } = findRoles(file, variable);
    const describes =
      isQuality(variable) ||
      isLatitude(variable) ||
      isLongitude(variable) ||
      'flag_meanings' in variable.attributes;
    return (
      x !== undefined &&
      y !== undefined &&
      !describes &&
      ![...listed, ...used].includes(variable.name) &&
      !/mask$/i.test(variable.name)
    );
  });
  const changing = gridded.filter((variable) => findRoles(file, variable).time !== undefined);
  return changing.length > 0 ? changing : gridded;
}

export function absent(option: string, name: string, path: string, { variables }: OpenFile): Error {
  const names = [...variables.values()]
    .filter(({ shape }) => shape.length > 1)
    .map((variable) => variable.name);
  return new OptionError(
    option,
    `${path} has no variable ${describe(name)}. It has ${names.join(', ') || 'none on a grid'}`,
  );
}
