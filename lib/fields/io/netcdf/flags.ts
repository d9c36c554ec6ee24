// Applies `--keep` to a file's variables, whose values and bits may have names (CF 3.5).
import { describe, OptionError } from '../../../core/errors.js';
import {
  namesIn,
  numbersIn,
  textOf,
  without,
  withoutGroup,
  type Contents,
  type Header,
  type Variable,
} from '../formats/types.js';
import { boundOf, comparing, keepsEqual, type KeepTest } from '../keep.js';
import { needed } from './groups.js';
import { isQuality } from './layout.js';
import { emptyOf, unpackedType, VALID_RANGE } from './unpack.js';

/** A variable, and which of its values pass. */
export interface Check {
  variable: Variable;
  passes: (value: number) => boolean;
}

const meaningsOf = ({ attributes }: Header): string[] =>
  textOf(attributes, 'flag_meanings')?.split(/[\s,]+/) ?? [];

const placeOf = (variable: Header, meaning: string): number =>
  meaningsOf(variable).findIndex((one) => one.toLowerCase() === meaning.toLowerCase());

/** Passes the values at which a named flag is on, if `whenOn`, and those at which it is off, if `whenOff`. */
function flagCheck(variable: Variable, place: number, whenOn: boolean, whenOff: boolean): Check {
  const mask = numbersIn(variable.attributes, 'flag_masks').at(place);
  const code = numbersIn(variable.attributes, 'flag_values').at(place);
  const isOn = (value: number): boolean => {
    if (mask === undefined) return value === code;
    return code === undefined ? (value & mask) !== 0 : ((value ^ code) & mask) === 0;
  };
  // Producers add bits and forget to widen the valid range.
  const attributes = without(variable.attributes, ['flag_values', ...VALID_RANGE]);
  return {
    variable: { ...variable, attributes },
    passes: (value) => !Number.isNaN(value) && (isOn(value) ? whenOn : whenOff),
  };
}

export async function checkOf(file: Contents, test: KeepTest, path: string): Promise<Check> {
  let bound = boundOf(test);
  const holder = [...file.variables.values()].find((one) => placeOf(one, test.name) >= 0);
  if (holder && !file.variables.has(withoutGroup(test.name)) && !Number.isNaN(bound)) {
    // As in land=0: the flag counts as a variable that is 1 where it is on.
    const passes = comparing(test, bound);
    return flagCheck(holder, placeOf(holder, test.name), passes(1), passes(0));
  }
  const variable = needed(file, 'keep', test.name, path);
  if (Number.isNaN(bound)) {
    const place = placeOf(variable, test.value);
    if (place < 0) {
      const known = meaningsOf(variable).join(', ') || 'none, so give a number';
      throw new OptionError('keep', `${variable.name} has no flag ${describe(test.value)}. It has ${known}`);
    }
    if ('flag_masks' in variable.attributes)
      return flagCheck(variable, place, keepsEqual(test), !keepsEqual(test));
    bound = numbersIn(variable.attributes, 'flag_values')[place];
  }
  const isSingle = unpackedType(await emptyOf(variable), variable.attributes) === Float32Array;
  return {
    variable: { ...variable, attributes: without(variable.attributes, ['flag_values']) },
    passes: comparing(test, isSingle ? Math.fround(bound) : bound),
  };
}

/** Says that a file's quality levels are not used. Producers count them up or down, so only their names can advise. */
export function qualityAdvice(file: Contents, variable: Variable): string | undefined {
  const others = [...file.variables.values()].filter(
    (other) =>
      other !== variable && isQuality(other) && other.dimensions.join() === variable.dimensions.join(),
  );
  const own = namesIn(variable.attributes, 'ancillary_variables');
  const quality =
    others.find(({ name }) => own.includes(name) || name.includes(variable.name)) ?? others.at(0);
  if (!quality) return undefined;
  const meanings = 'flag_masks' in quality.attributes ? [] : meaningsOf(quality);
  const best = meanings.find((one) => /^best/i.test(one)) ?? meanings.find((one) => /^good/i.test(one));
  const advice = best
    ? `To trust only the values that it calls ${best}, give --keep '${quality.name}=${best}'`
    : "Choose among its levels with --keep. The product's guide says which are good";
  return `has ${quality.name}, which is not used. ${advice}`;
}
