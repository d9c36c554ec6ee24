export const percent = (share: number): string => `${(100 * share).toFixed(1)}%`;

/** An option of the API as the command line spells it: `minCoverage` is --min-coverage, and `k` is -k. */
export const flagOf = (option: string): string =>
  (option.length > 1 ? '--' : '-') + option.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
