// The tests of `--keep`, such as quality_level>=4, element=TMAX or l2p_flags!=land.
import { describe, OptionError } from '../../core/errors.js';

export interface KeepTest {
  name: string;
  /** Which of the signs of (what is tested less `value`) pass. */
  signs: number[];
  /** A number, a flag's name or a cell's text. */
  value: string;
}

const SIGNS = new Map([
  ['<', [-1]],
  ['<=', [-1, 0]],
  ['=', [0]],
  ['==', [0]],
  ['>=', [0, 1]],
  ['>', [1]],
  ['!=', [-1, 1]],
]);

export function parseKeep(written: string): KeepTest {
  const [, name = '', operator = '', value = ''] = /^([^<>=!]+)([<>=!]+)([^<>=!]*)$/.exec(written) ?? [];
  const signs = SIGNS.get(operator);
  if (!signs)
    throw new OptionError(
      'keep',
      `expected a test such as 'quality_level>=4', in quotes, but got ${describe(written)}`,
    );
  return { name: name.trim(), signs, value: value.trim().replace(/^(["'])(.*)\1$/, '$2') };
}

/** NaN if the test compares with a word. */
export const boundOf = ({ value }: KeepTest): number => (value === '' ? NaN : Number(value));

/** A gap passes no test. */
export const comparing =
  ({ signs }: KeepTest, bound: number) =>
  (value: number): boolean =>
    signs.includes(Math.sign(value - bound));

/** Whether a test of a word keeps what equals it, as opposed to what differs. */
export function keepsEqual({ name, signs, value }: KeepTest): boolean {
  if (signs.includes(1) !== signs.includes(-1))
    throw new OptionError('keep', `${name} can be tested against ${describe(value)} only with = or !=`);
  return signs.includes(0);
}
