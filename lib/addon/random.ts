export type RandomKey = Uint32Array;

/** Runs that share a seed get different random numbers by taking different rounds. */
export function randomKey(seed: number, round: number): RandomKey {
  return Uint32Array.of(seed % 2 ** 32, Math.floor(seed / 2 ** 32), round);
}
