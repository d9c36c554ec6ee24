// Finds the data variable of a file, and which of its dimensions are time, level, y and x.
import { InputError } from '../../../core/errors.js';
import { clockOf } from '../../data/calendar.js';
import { namesIn, textOf, type Contents, type Header, type Variable } from '../formats/types.js';
import type { Roles } from './types.js';
import { hasFlagsAmongValues } from './unpack.js';

type Described = Pick<Header, 'name' | 'attributes'>;

/** A variable may have no time dimension. */
export type FileRoles = Omit<Roles, 'time'> & Partial<Roles>;

export const isLatitude = ({ name, attributes }: Described): boolean =>
  /^degrees?[_ ]?n/i.test(textOf(attributes, 'units') ?? '') ||
  /^(nav_)?lat(itude)?$/i.test(textOf(attributes, 'standard_name') ?? name);

export const isLongitude = ({ name, attributes }: Described): boolean =>
  /^degrees?[_ ]?e/i.test(textOf(attributes, 'units') ?? '') ||
  /^(nav_)?lon(g|gitude)?$/i.test(textOf(attributes, 'standard_name') ?? name);

/** CDO's absolute times, in which 20200125.5 is a date and half a day. */
export const ABSOLUTE_TIME = /^(day as %Y%m%d|month as %Y%m|year as %Y)(\.%f)?$/;

export function isTime({ attributes }: Described): boolean {
  const units = textOf(attributes, 'units') ?? '';
  return clockOf(units) !== undefined || ABSOLUTE_TIME.test(units);
}

export const isVertical = ({ name, attributes }: Described): boolean =>
  textOf(attributes, 'axis')?.toUpperCase() === 'Z' ||
  'positive' in attributes ||
  /^(z|depth\w?|[zp]?lev(el)?s?|height|alt(itude)?|pressure(_level)?|isobaric\w*)$/i.test(name);

type Kind = (variable: Variable) => boolean;

const kindsFound = new WeakMap<Contents, Map<Kind, Variable[]>>();

/** A file's variables of some kind. They are kept, since each of thousands of variables may ask for them. */
export function ofKind(file: Contents, kind: Kind): Variable[] {
  const found = kindsFound.get(file) ?? new Map<Kind, Variable[]>();
  const variables = found.get(kind) ?? [...file.variables.values()].filter(kind);
  kindsFound.set(file, found.set(kind, variables));
  return variables;
}

const isAxis: Kind = (one) =>
  one.dimensions.length === 1 && (isLatitude(one) || isLongitude(one) || isTime(one));

/** The variable that gives a dimension's values. It need not share its name. */
export function coordinateOf(file: Contents, dimension: string): Variable | undefined {
  const named = file.variables.get(dimension);
  if (named?.dimensions.length === 1 && named.dimensions[0] === dimension) return named;
  return ofKind(file, isAxis).find(({ dimensions }) => dimensions[0] === dimension);
}

/** The part that a dimension plays, if its name or its coordinates say. */
function statedRole(file: Contents, dimension: string): keyof Roles | undefined {
  const coordinate = coordinateOf(file, dimension) ?? { name: dimension, attributes: {} };
  const axis = textOf(coordinate.attributes, 'axis')?.toUpperCase();
  const standardName = textOf(coordinate.attributes, 'standard_name');
  if (axis === 'T' || isTime(coordinate) || /^(t|time.*|dates?|days?|months?)$/i.test(dimension))
    return 'time';
  if (axis === 'Y' || isLatitude(coordinate) || /^(y|nj|rows?|rlat)$/i.test(dimension)) return 'y';
  if (axis === 'X' || isLongitude(coordinate) || /^(x|ni|col(umn)?s?|rlon)$/i.test(dimension)) return 'x';
  if (standardName === 'projection_y_coordinate') return 'y';
  if (standardName === 'projection_x_coordinate') return 'x';
  const isPressure = /^(h?Pa|mbar|millibars?|dbar)$/.test(textOf(coordinate.attributes, 'units') ?? '');
  return isVertical(coordinate) || isPressure ? 'level' : undefined;
}

/** Dimensions that do not say what they are count as x, y and time from the last back. */
function findRoles(file: Contents, { dimensions, shape }: Header): Partial<Roles> {
  const stated = dimensions.map((dimension) => statedRole(file, dimension));
  const silent = dimensions.filter((_, axis) => stated[axis] === undefined && shape[axis] > 1);
  const take = (role: keyof Roles): string | undefined =>
    stated.includes(role) ? dimensions[stated.indexOf(role)] : silent.pop();
  return { x: take('x'), y: take('y'), time: take('time') };
}

export function rolesOf(file: Contents, variable: Header): FileRoles {
  const { x, y, time } = findRoles(file, variable);
  const { name, dimensions, shape } = variable;
  if (x === undefined || y === undefined || new Set(dimensions).size < dimensions.length)
    throw new InputError(
      `${name} has the dimensions (${dimensions.join(', ')}), and a grid needs rows and columns`,
    );
  const others = dimensions.filter((dimension) => ![x, y, time].includes(dimension));
  const varying = others.filter((dimension) => shape[dimensions.indexOf(dimension)] !== 1);
  if (varying.length > 1)
    throw new InputError(
      `${name} also varies along ${varying.join(' and ')}. Keep one of those, for example with: ncks -d ${varying[0]},0 IN.nc OUT.nc`,
    );
  return { x, y, time, level: varying.at(0) ?? others.find((one) => statedRole(file, one) === 'level') };
}

/** The file's variables of some kind, with those that a variable lists as its coordinates first. */
export function coordinatesFor(file: Contents, variable: Header, kind: Kind): Variable[] {
  const listed = namesIn(variable.attributes, 'coordinates');
  const rank = ({ name }: Variable): number =>
    Number(listed.includes(name) || variable.dimensions.includes(name));
  return ofKind(file, kind).toSorted((a, b) => rank(b) - rank(a));
}

export const isQuality = ({ name }: Header): boolean => /(^|_)(qual|qc($|_))|quality/i.test(name);

function isFlags(variable: Header): boolean {
  const { name, attributes } = variable;
  return (
    isQuality(variable) ||
    /(mask|(^|_)flags?)$/i.test(name) ||
    ('flag_meanings' in attributes && !hasFlagsAmongValues(attributes))
  );
}

/** A standard name of two words has a modifier, such as `standard_error`. */
const isUncertainty = ({ name, attributes }: Header): boolean =>
  /(^|_)(std_?dev|stdev|std|stderr|err|error|uncertainty|sses|count|n_?obs)($|_)/i.test(name) ||
  /\s/.test(textOf(attributes, 'standard_name') ?? '');

/** Narrows a list by each test in turn, passing over a test that nothing meets. */
export function preferring<T>(items: T[], ...tests: ((item: T) => boolean)[]): T[] {
  return tests.reduce((left, test) => (left.some(test) ? left.filter(test) : left), items);
}

/** The variables that hold measurements, leaving out those that only describe others, or are `used` to. */
export function measurementsOf(
  file: Contents,
  used: readonly string[],
  fits: (one: Variable) => boolean,
): Variable[] {
  const all = [...file.variables.values()];
  const listed = all.flatMap(({ attributes }) =>
    ['bounds', 'climatology', 'coordinates', 'ancillary_variables', 'cell_measures'].flatMap((key) =>
      namesIn(attributes, key),
    ),
  );
  const taken = new Set([...listed, ...used]);
  const left = all.filter(
    (one) => !taken.has(one.name) && !isLatitude(one) && !isLongitude(one) && fits(one),
  );
  return preferring(
    left,
    (one) => !isFlags(one),
    (one) => !isUncertainty(one),
  );
}

/** Whether the file says that two of a variable's dimensions are rows and columns, as it does not of a palette's. */
export function isOnStatedGrid(file: Contents, { dimensions }: Header): boolean {
  const stated = dimensions.map((dimension) => statedRole(file, dimension));
  return stated.includes('x') && stated.includes('y');
}

/** The variables on a grid that could be filled. */
export function candidatesOf(file: Contents, used: readonly string[]): Variable[] {
  const isGridded = (variable: Variable): boolean => {
    const { x, y } = findRoles(file, variable);
    return x !== undefined && y !== undefined;
  };
  const changes = (variable: Variable): boolean => findRoles(file, variable).time !== undefined;
  return preferring(measurementsOf(file, used, isGridded), changes, (one) => isOnStatedGrid(file, one));
}
