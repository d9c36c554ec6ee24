// Reads fields from one file or many. This blocks, so it runs in the file thread.
import { parse } from 'node:path';
import { range } from '../../../core/arrays.js';
import { InputError, OptionError } from '../../../core/errors.js';
import { cellCount, type Region } from '../../data/grid.js';
import { checkSteps, checkValues } from '../../data/limits.js';
import type { Warn } from '../file-worker.js';
import { pick, type Floats } from '../formats/blocks.js';
import { withFile } from '../formats/open.js';
import { withoutGroup, type Contents, type Header } from '../formats/types.js';
import type { KeepTest } from '../keep.js';
import { checkOf, qualityAdvice } from './flags.js';
import { find, inEachGroup, needed, pathOf, soleVariable } from './groups.js';
import { differenceOf, joinParts, type Part, type Placement } from './join.js';
import { candidatesOf, coordinateOf, preferring, rolesOf } from './layout.js';
import { timeAxisOf } from './times.js';
import type { NetcdfField } from './types.js';
import { quantityOf } from './unpack.js';
import { axisOf, levelAsTyped, Window } from './window.js';

/** A variable beside the data, or the path of a file that holds one. */
export type MapSource = { name: string } | { path: string };

export interface Request {
  paths: string[];
  variables: string[];
  errorVariables: string[];
  tests: KeepTest[];
  region?: Region;
  level?: number;
  mask?: MapSource;
  covariates?: MapSource[];
}

const namesOf = (sources: (MapSource | undefined)[]): string[] =>
  sources.flatMap((source) => (source && 'name' in source ? [source.name] : []));

function chooseVariable(file: Contents, path: string, request: Request): string {
  const { errorVariables, tests, mask, covariates = [] } = request;
  const used = [...errorVariables, ...namesOf([mask, ...covariates])].map(withoutGroup);
  const tested = tests.map(({ name }) => withoutGroup(name));
  const candidates = inEachGroup(file, (group) => candidatesOf(group, used));
  const names = preferring(candidates, (name) => !tested.includes(withoutGroup(name)));
  return soleVariable(names, path, 'on a grid');
}

async function placementOf(window: Window, path: string): Promise<Placement> {
  return {
    path,
    grid: window.grid,
    mapping: window.mapping?.attributes,
    positions: await window.positions(),
  };
}

async function readKept(window: Window, tests: KeepTest[], path: string): Promise<Floats> {
  const data = await window.read(window.variable);
  for (const test of tests) {
    const { variable, passes } = await checkOf(window.file, test, path);
    const tested = await window.read(variable);
    for (let i = 0; i < data.length; i++) if (!passes(tested[i])) data[i] = NaN;
  }
  return data;
}

/** `first` is the same variable's part of the first file, unless this is that file. */
async function readPart(
  window: Window,
  path: string,
  request: Request,
  errorName?: string,
  first?: Part,
): Promise<Part> {
  const { file, variable, roles } = window;
  const placement = await placementOf(window, path);
  const difference = first && differenceOf(placement, first);
  if (difference)
    throw new InputError(
      `it and ${first.path} have different ${difference}. Fill them apart, or regrid them to one grid`,
    );
  const time = await timeAxisOf(file, variable, roles.time, path);
  const isWanted = (one: Header): boolean =>
    one.name !== time?.name &&
    one.name !== time?.bounds?.name &&
    (!first || one.shape.length === 0 || window.changes(one));
  const part: Part = {
    ...placement,
    // Only the first part's are compared with.
    positions: first ? undefined : placement.positions,
    quantity: await quantityOf(variable),
    data: await readKept(window, request.tests, path),
    errors: errorName ? await window.read(needed(file, 'errorVariable', errorName, path)) : undefined,
    changing: new Map(),
    constant: new Map(),
    time,
    level: window.level,
    metadata: {
      dimensions: roles.time === undefined ? ['time', ...variable.dimensions] : variable.dimensions,
      roles: { ...roles, time: roles.time ?? 'time' },
      attributes: window.attributes(),
      globals: file.attributes,
      companions: await window.companions(isWanted),
    },
  };
  for (const name of first ? [] : namesOf([request.mask]))
    part.mask = await window.read(needed(file, 'mask', name, path), 1);
  for (const name of namesOf(request.covariates ?? [])) {
    if (first?.constant.has(name)) continue;
    const covariate = needed(file, 'covariate', name, path);
    if (window.changes(covariate) || roles.time === undefined)
      part.changing.set(name, await window.read(covariate));
    else part.constant.set(name, await window.read(covariate, 1));
  }
  return part;
}

/** The one map that a file of its own holds, with its rows in the order of the data's. */
function readMap(
  path: string,
  use: 'mask' | 'covariate',
  data: Placement,
  request: Request,
): Promise<Floats> {
  return withFile(path, async (file) => {
    const named = [...file.variables.keys()].filter((name) => use === 'mask' && /mask$/i.test(name));
    const found = named.length > 0 ? named : inEachGroup(file, (group) => candidatesOf(group, []));
    if (found.length !== 1)
      throw new InputError(`it should hold one variable on the grid, and it has ${found.length}`);
    const [group, variable] = find(file, found[0], path);
    const window = await Window.open(group, variable, request);
    if (use === 'covariate' && window.steps > 1)
      throw new InputError(
        'a covariate that changes must be a variable beside the data. Put it there with: cdo merge',
      );
    const own = await placementOf(window, path);
    const values = await window.read(variable, 1);
    const { x, y } = own.grid;
    // A map without coordinates is matched by its size alone.
    const isPlain =
      !coordinateOf(group, window.roles.x) &&
      x.length === data.grid.x.length &&
      y.length === data.grid.y.length;
    const difference = differenceOf(isPlain ? { ...own, grid: data.grid } : own, data);
    if (!difference) return values;
    // GeoTIFFs run from north to south, and most NetCDF files the other way.
    const turned = { ...own, grid: { ...own.grid, y: Array.from(y).reverse() }, positions: undefined };
    if (difference !== 'grids' || differenceOf(turned, data))
      throw new InputError(`it and ${data.path} have different ${difference}. Regrid it first`);
    const rowsReversed = range(y.length).map((row) => (y.length - 1 - row) * x.length);
    return pick(values, [rowsReversed, range(x.length)]);
  });
}

async function addMaps(first: Part, request: Request): Promise<void> {
  const { mask, covariates = [] } = request;
  if (mask && 'path' in mask) first.mask = await readMap(mask.path, 'mask', first, request);
  for (const covariate of covariates) {
    if (!('path' in covariate)) continue;
    const values = await readMap(covariate.path, 'covariate', first, request);
    first.constant.set(parse(covariate.path).name, values);
  }
}

export async function readNetcdf(request: Request, warn: Warn): Promise<NetcdfField[]> {
  const { paths, errorVariables, tests, level } = request;
  let names = request.variables;
  const parts = new Map<string, Part[]>();
  let values = 0;
  for (const path of paths) {
    await withFile(path, async (file) => {
      if (names.length === 0) names = [chooseVariable(file, path, request)];
      // Each variable may have files of its own.
      const present = names.filter((name) => pathOf(file, name) !== undefined);
      for (const name of present.length > 0 && paths.length > 1 ? present : names) {
        const [group, variable] = find(file, name, path);
        const window = await Window.open(group, variable, request);
        values += window.steps * cellCount(window.grid);
        checkValues(values);
        checkSteps(window.steps);
        const advice = parts.size === 0 && tests.length === 0 && qualityAdvice(group, variable);
        if (advice) warn(`${path} ${advice}`);
        const own = parts.get(name) ?? [];
        own.push(await readPart(window, path, request, errorVariables.at(names.indexOf(name)), own.at(0)));
        parts.set(name, own);
      }
    });
  }
  const fields: NetcdfField[] = [];
  for (const name of names) {
    const own = parts.get(name);
    if (!own) throw new OptionError('variable', `none of the files has ${name}`);
    await addMaps(own[0], request);
    fields.push(joinParts(withoutGroup(name), own));
  }
  if (level !== undefined && fields.every((field) => field.level === undefined))
    throw new OptionError('level', `${fields[0].name} has no levels. Leave it out`);
  return fields;
}

/** The levels of the first variable that has several. */
export async function readLevels(request: Request): Promise<number[]> {
  const unseen = new Set(request.variables);
  for (const path of request.paths) {
    const levels = await withFile(path, async (file) => {
      const names = request.variables.length > 0 ? [...unseen] : [chooseVariable(file, path, request)];
      for (const name of names.filter((one) => pathOf(file, one) !== undefined)) {
        unseen.delete(name);
        const [group, variable] = find(file, name, path);
        const { level } = rolesOf(group, variable);
        const found = level === undefined ? [] : await axisOf(group, variable, level);
        if (found.length > 1) return Array.from(found, levelAsTyped);
      }
      return [];
    });
    if (levels.length > 0 || unseen.size === 0) return levels;
  }
  return [];
}
