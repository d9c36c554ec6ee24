// How many templates a second a back end learns, on the bundled images.
import { fileURLToPath } from 'node:url';
import { range } from '../core/arrays.js';
import type { RunOptions } from '../core/options.js';
import { abortable } from '../core/tasks.js';
import { readImages } from '../images/io/read-images.js';
import { Pool } from './pool.js';

const IMAGES = fileURLToPath(new URL('../../assets/demo.npy', import.meta.url));
/** The job that the manual's rates are for. */
const JOB = { images: 12, size: { width: 100, height: 100 } };
const LEAST_MS = 2000;

/** Keeps every place of a pool busy. Each one's first job warms it up, and is not counted. */
export async function templatesPerSecond(options: RunOptions): Promise<number> {
  const images = (await readImages(IMAGES)).slice(0, JOB.images);
  await using pool = await Pool.open(options);
  const learn = (): Promise<unknown> => pool.learn({ images, options: { size: JOB.size }, preview: true });
  const learnFor = async (milliseconds: number): Promise<number> => {
    const start = performance.now();
    let count = 0;
    do {
      await learn();
      count++;
    } while (performance.now() - start < milliseconds);
    return (1000 * count) / (performance.now() - start);
  };
  const everywhere = (milliseconds: number): Promise<number[]> =>
    abortable(options.signal, () => Promise.all(range(pool.concurrency).map(() => learnFor(milliseconds))));
  await everywhere(0);
  return (await everywhere(LEAST_MS)).reduce((total, rate) => total + rate);
}
