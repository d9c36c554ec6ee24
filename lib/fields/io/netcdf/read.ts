// Reads fields from one file or many. This blocks, so it runs in the file thread.
import { closeSync, constants, fstatSync, openSync, readSync } from 'node:fs';
import { range } from '../../../core/arrays.js';
import { explained, InputError, messageOf, OptionError, UsageError } from '../../../core/errors.js';
import { fileError } from '../../../files/files.js';
import { clockOf } from '../../data/calendar.js';
import { cellCount, sameGrid, type Region } from '../../data/grid.js';
import { checkSteps, checkValues } from '../../data/limits.js';
import { openClassic } from './classic.js';
import { openHdf5 } from './hdf5.js';
import { joinParts, type Part } from './join.js';
import { absent, candidatesOf, coordinateOf, isQuality, loneTimeOf, rolesOf } from './layout.js';
import {
  CUT_SHORT,
  readWhole,
  textOf,
  type NetcdfField,
  type OpenFile,
  type Stored,
  type Variable,
} from './types.js';
import { PACKING, unpack } from './unpack.js';
import { Window } from './window.js';

export interface Test {
  name: string;
  /** Which of the signs of (the variable less `value`) pass. */
  signs: number[];
  value: number;
}

export interface Request {
  paths: string[];
  variables: string[];
  errorVariables: string[];
  tests: Test[];
  region?: Region;
  /** A variable of the first file, or the path of a file that holds one. */
  mask?: { name: string } | { path: string };
}

async function open(path: string, descriptor: number): Promise<OpenFile> {
  const status = fstatSync(descriptor);
  if (!status.isFile()) throw new InputError('it is a folder, a pipe or a device. Name a file');
  const magic = Buffer.alloc(4);
  readSync(descriptor, magic, 0, 4, 0);
  if (magic.toString('latin1', 1) === 'HDF') return openHdf5(path);
  if (magic.toString('latin1', 0, 3) !== 'CDF' || ![1, 2, 5].includes(magic[3]))
    throw new InputError('it is not a NetCDF file. If it is compressed, unpack it first');
  return { ...openClassic(descriptor, status.size), [Symbol.dispose]: () => undefined };
}

async function withFile<T>(path: string, work: (file: OpenFile) => T): Promise<T> {
  let descriptor: number | undefined;
  try {
    // Opening a pipe would otherwise wait for its writer.
    descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    using file = await open(path, descriptor);
    return work(file);
  } catch (cause) {
    if (cause instanceof UsageError) throw cause;
    const damaged =
      /^(HDF5-DIAG|$)/.test(messageOf(cause)) || !(cause instanceof Error) || cause.name === 'RuntimeError';
    const reason = damaged ? CUT_SHORT : messageOf(cause).replace(/\.$/, '');
    throw fileError(
      'read',
      path,
      (cause as NodeJS.ErrnoException).syscall ? cause : explained(reason, cause, 'ERR_INPUT'),
    );
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/** The time coordinate as plain doubles, from a variable or from the date that the file states. */
function timeOf(file: OpenFile, dimension: string | undefined): Stored | undefined {
  const found = dimension === undefined ? loneTimeOf(file) : coordinateOf(file, dimension);
  const dimensions = [dimension ?? 'time'];
  if (found) {
    const { scale_factor, add_offset, _FillValue } = found.attributes;
    const data = unpack(Float64Array.from(readWhole(found)), { scale_factor, add_offset, _FillValue });
    const attributes = Object.fromEntries(
      Object.entries(found.attributes).filter(([key]) => ![...PACKING, 'actual_range'].includes(key)),
    );
    if (!data.every(Number.isFinite)) throw new InputError(`${found.name} has missing values`);
    return {
      name: dimension === undefined ? 'time' : found.name,
      dimensions,
      shape: [data.length],
      attributes,
      data,
    };
  }
  const stated = textOf(file.attributes, 'time_coverage_start')?.replace(
    /^(\d{4})(\d\d)(\d\d)(T\d\d)(\d\d)(\d\d)/,
    '$1-$2-$3$4:$5:$6',
  );
  const clock = dimension === undefined && stated ? clockOf(`days since ${stated}`) : undefined;
  const attributes = { units: 'days since 1970-01-01', standard_name: 'time' };
  return clock && { name: 'time', dimensions, shape: [1], attributes, data: Float64Array.of(clock.origin) };
}

function chooseVariable(file: OpenFile, path: string, { errorVariables, tests, mask }: Request): string {
  const used = [...errorVariables, ...tests.map(({ name }) => name), mask && 'name' in mask ? mask.name : ''];
  const names = candidatesOf(file, used).map(({ name }) => name);
  if (names.length === 0) throw new InputError('it has no variable on a grid');
  if (names.length > 1)
    throw new OptionError('variable', `${path} has several variables. Choose from ${names.join(', ')}`);
  return names[0];
}

export async function readNetcdf(request: Request, warn: (message: string) => void): Promise<NetcdfField[]> {
  const { paths, errorVariables, tests, region, mask } = request;
  let names = request.variables;
  const parts = new Map<string, Part[]>();
  let values = 0;
  for (const path of paths) {
    await withFile(path, (file) => {
      if (names.length === 0) names = [chooseVariable(file, path, request)];
      const needed = (option: string, name: string): Variable => {
        const variable = file.variables.get(name);
        if (!variable) throw absent(option, name, path, file);
        return variable;
      };
      // Each variable may have files of its own.
      const present = names.filter((name) => file.variables.has(name));
      for (const name of present.length > 0 && paths.length > 1 ? present : names) {
        const variable = needed('variable', name);
        const roles = rolesOf(file, variable);
        const window = new Window(file, variable, roles, region);
        const { grid, steps } = window;
        checkValues((values += steps * cellCount(grid)));
        checkSteps(steps);
        const data = window.read(variable);
        for (const { name: tested, signs, value } of tests) {
          const levels = window.read(needed('keep', tested));
          const bound = levels instanceof Float32Array ? Math.fround(value) : value;
          for (let i = 0; i < data.length; i++)
            if (!signs.includes(Math.sign(levels[i] - bound))) data[i] = NaN;
        }
        const errorName = errorVariables.at(names.indexOf(name));
        const first = !parts.has(name);
        const quality = [...file.variables.values()].find(
          (other) => other !== variable && other.shape.length > 1 && isQuality(other),
        );
        if (parts.size === 0 && quality && tests.length === 0)
          warn(
            `${path} has ${quality.name}, which is not used. To trust only good values, give a test such as --keep '${quality.name}>=4'`,
          );
        const time = timeOf(file, roles.time);
        if (time && time.data.length !== steps)
          throw new InputError(
            `${name} has ${steps} steps and ${time.data.length} times. Make the file again`,
          );
        const part: Part = {
          path,
          grid,
          data,
          time,
          errors: errorName ? window.read(needed('errorVariable', errorName)) : undefined,
          mask: first && mask && 'name' in mask ? window.read(needed('mask', mask.name), 1) : undefined,
          metadata: {
            dimensions: roles.time === undefined ? ['time', ...variable.dimensions] : variable.dimensions,
            roles: { ...roles, time: roles.time ?? 'time' },
            attributes: variable.attributes,
            globals: file.attributes,
            companions: window
              .companions()
              .filter(
                (one) => one.name !== time?.name && (first || one.dimensions.includes(roles.time ?? '')),
              ),
          },
        };
        if (first) parts.set(name, []);
        parts.get(name)?.push(part);
      }
    });
  }
  const fields = names.map((name) => {
    const own = parts.get(name);
    if (!own) throw new OptionError('variable', `none of the files has ${name}`);
    return joinParts(name, own);
  });
  if (mask && 'path' in mask) {
    const cells = await withFile(mask.path, (file) => maskIn(file, fields[0], region));
    for (const field of fields) field.mask = cells;
  }
  return fields;
}

function maskIn(file: OpenFile, { grid }: NetcdfField, region?: Region): Float32Array | Float64Array {
  const named = [...file.variables.values()].filter(({ name }) => /mask$/i.test(name));
  const found = named.length > 0 ? named : candidatesOf(file, []);
  if (found.length !== 1)
    throw new InputError(`a mask file needs one variable on the grid, and it has ${found.length}`);
  const roles = rolesOf(file, found[0]);
  const window = new Window(file, found[0], roles, region);
  // A mask without coordinates is matched by its size alone.
  const plain = { x: range(grid.x.length), y: range(grid.y.length) };
  if (!sameGrid(window.grid, coordinateOf(file, roles.x) ? grid : plain))
    throw new InputError('its grid is not that of the data, or runs the other way');
  return window.read(found[0], 1);
}
