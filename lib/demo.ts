import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { checkOptions, runShape, type RunOptions } from './core/options.js';
import { fill } from './fields/fill.js';
import { makeFolder } from './files/files.js';
import { readImages } from './images/io/read-images.js';
import { writeImages } from './images/io/write-images.js';
import { learn } from './images/models/learn.js';
import type { SparseModel } from './images/models/sparse.js';

const IMAGES = fileURLToPath(new URL('../assets/demo-faces', import.meta.url));
const FIELD = fileURLToPath(new URL('../assets/demo-sst.nc', import.meta.url));
const SHEET = { columns: 6 };

/**
 * Learns from the bundled images, and writes them, the model, its sketch and some samples into `folder`,
 * with samples of the published model to compare.
 * Then fills the bundled sea temperatures, and writes the result and its report there too.
 */
export async function demo(folder: string, options: RunOptions = {}): Promise<SparseModel> {
  checkOptions(runShape, options);
  await makeFolder(folder);
  const images = await readImages(IMAGES);
  const model = await learn(images, options);
  const samples = await model.sample({ ...options, count: images.length });
  await model.save(join(folder, 'model.npz'));
  await model.saveSketch(join(folder, 'sketch.png'));
  await writeImages(images, join(folder, 'training.png'), SHEET);
  await writeImages(samples, join(folder, 'samples.png'), SHEET);
  const published = await learn(images, { ...options, published: true });
  await writeImages(
    await published.sample({ ...options, count: images.length }),
    join(folder, 'published.png'),
    SHEET,
  );
  const [output, report] = ['sst.nc', 'sst.html'].map((name) => join(folder, name));
  await fill(FIELD, { ...options, backend: 'cpu', output, report });
  return model;
}
