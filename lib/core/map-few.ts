import pMap, { pMapSkip } from 'p-map';
import { breathe } from './tasks.js';

/** Maps a few items at a time, breathing before each. The error, if any, is that of the first item that fails. */
export async function mapFew<T, U>(
  items: readonly T[],
  work: (item: T, index: number) => Promise<U> | U,
  signal?: AbortSignal,
  few = 8,
): Promise<U[]> {
  const failures: { index: number; error: unknown }[] = [];
  // p-map would reject with whichever fails soonest, and leave the others running.
  const guarded = async (item: T, index: number): Promise<U | typeof pMapSkip> => {
    if (failures.length > 0) return pMapSkip;
    try {
      await breathe(signal);
      return await work(item, index);
    } catch (error) {
      failures.push({ index, error });
      return pMapSkip;
    }
  };
  const results = await pMap(items, guarded, { concurrency: Math.max(1, Math.floor(few)) });
  if (failures.length > 0) throw failures.sort((a, b) => a.index - b.index)[0].error;
  return results;
}
