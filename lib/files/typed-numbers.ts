// Numbers as people type them, with a point or a comma before the decimals, and perhaps marks between the thousands.

const PLAIN = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;
const WITH_DECIMALS = /^[+\-−]?\d*([.,])\d+$/;
/** Such as 1.234 or 1,234, whose mark may come before decimals or after thousands. */
const TWO_WAYS = /^[+\-−]?[1-9]\d{0,2}([.,])\d{3}$/;
const GROUPED = /^[+\-−]?[1-9]\d{0,2}([,. '’])\d{3}(\1\d{3})*(?:([.,])\d+)?$/;

/** The mark of a number that can be read in two ways. */
export const doubtfulMarkOf = (text: string): string | undefined => TWO_WAYS.exec(text)?.[1];

/** The mark that can only be a number's decimal one. */
export const decimalMarkOf = (text: string): string | undefined =>
  TWO_WAYS.test(text) ? undefined : WITH_DECIMALS.exec(text)?.[1];

/** The mark that can only be between a number's thousands. */
export function thousandsMarkOf(text: string): string | undefined {
  const [, mark, , decimalMark] = (GROUPED.exec(text) ?? []) as (string | undefined)[];
  return mark === decimalMark || TWO_WAYS.test(text) ? undefined : mark;
}

/** NaN unless it is a finite number. A doubtful mark counts as a decimal one. */
export function numberOf(text: string): number {
  let plain = text;
  if (!PLAIN.test(plain)) {
    plain = plain.normalize('NFKC');
    plain = plain
      .replaceAll(thousandsMarkOf(plain) ?? '', '')
      .replace('−', '-')
      .replace(',', '.');
    if (!PLAIN.test(plain)) return NaN;
  }
  return Number.isFinite(Number(plain)) ? Number(plain) : NaN;
}
