// Variables in groups. CF has a variable find its coordinates in its own group, then in those above it.
import { describe, InputError, OptionError } from '../../../core/errors.js';
import { withoutGroup, type Contents, type Variable } from '../formats/types.js';

/** With its last slash, and empty for the root. */
export const groupOf = (path: string): string => path.slice(0, path.lastIndexOf('/') + 1);

/** The file as it looks from a group: the variables on the dimensions that it shares, by their short names. */
export function seenFrom(file: Contents, group: string): Contents {
  const isVisible = (path: string): boolean => group.startsWith(groupOf(path));
  const nearness = ({ name }: Variable): number => (isVisible(name) ? groupOf(name).length : -1);
  const nearestLast = [...file.variables.values()]
    .filter(({ dimensions }) => dimensions.every(isVisible))
    .sort((a, b) => nearness(a) - nearness(b));
  const variables = new Map<string, Variable>();
  for (const variable of nearestLast) {
    const name = withoutGroup(variable.name);
    variables.set(name, { ...variable, name, dimensions: variable.dimensions.map(withoutGroup) });
  }
  return { attributes: file.attributes, variables };
}

/** The path of the variable that a user names, with or without its group. */
export function pathOf(file: Contents, name: string): string | undefined {
  const whole = name.replace(/^\//, '');
  if (file.variables.has(whole)) return whole;
  const found = [...file.variables.keys()].filter((path) => path.endsWith(`/${whole}`));
  if (found.length > 1)
    throw new OptionError('variable', `several groups have ${name}. Choose from ${found.join(', ')}`);
  return found.at(0);
}

/** The paths of the variables that `choose` picks, each as its own group sees it. */
export function inEachGroup(file: Contents, choose: (group: Contents) => Variable[]): string[] {
  const groups = new Set([...file.variables.keys()].map(groupOf));
  return [...groups].flatMap((group) =>
    choose(seenFrom(file, group))
      .map(({ name }) => group + name)
      .filter((path) => file.variables.has(path)),
  );
}

/** The one variable that is left to choose. `wanted` says what kind, if there is none. */
export function soleVariable(names: readonly string[], path: string, wanted: string): string {
  if (names.length === 0) throw new InputError(`it has no variable ${wanted}`);
  if (names.length > 1)
    throw new OptionError('variable', `${path} has several variables. Choose from ${names.join(', ')}`);
  return names[0];
}

function absent(option: string, name: string, path: string, { variables }: Contents): OptionError {
  const all = [...variables.values()].filter(({ name: own, dimensions }) =>
    dimensions.some((one) => one !== own),
  );
  const gridded = all.filter(({ shape }) => shape.length > 1);
  const names = (gridded.length > 0 ? gridded : all).map((variable) => variable.name);
  return new OptionError(
    option,
    `${path} has no variable ${describe(name)}. It has ${names.join(', ') || 'none'}`,
  );
}

/** The variable that an option names, in a group's view of the file at `path`. */
export function needed(group: Contents, option: string, name: string, path: string): Variable {
  const variable = group.variables.get(withoutGroup(name));
  if (!variable) throw absent(option, name, path, group);
  return variable;
}

/** A variable, and the file as its group sees it. */
export function find(file: Contents, name: string, path: string): [group: Contents, variable: Variable] {
  const whole = pathOf(file, name);
  if (whole === undefined) throw absent('variable', name, path, file);
  const group = seenFrom(file, groupOf(whole));
  return [group, needed(group, 'variable', whole, path)];
}
