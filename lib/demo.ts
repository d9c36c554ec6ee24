import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { checkOptions, runShape, type RunOptions } from './core/options.js';
import { fill } from './fields/fill.js';
import { makeFolder } from './files/files.js';
import { readImages } from './images/io/read-images.js';
import { writeImages } from './images/io/write-images.js';
import { learn } from './images/models/learn.js';
import type { SparseModel } from './images/models/sparse.js';

const IMAGES = fileURLToPath(new URL('../assets/demo.npy', import.meta.url));
const FIELD = fileURLToPath(new URL('../assets/demo-sst.nc', import.meta.url));

/**
 * Learns from the bundled images, and writes them, the model, its sketch and some samples into `folder`.
 * Then fills the bundled sea temperatures, and writes the result and its report there too.
 */
export async function demo(folder: string, options: RunOptions = {}): Promise<SparseModel> {
  checkOptions(runShape, options);
  await makeFolder(folder);
  const images = await readImages(IMAGES);
  const model = await learn(images, options);
  const samples = await model.sample({ ...options, count: 16 });
  await model.save(join(folder, 'model.npz'));
  await model.saveSketch(join(folder, 'sketch.png'));
  await writeImages(images, join(folder, 'training.png'), { columns: 8 });
  await writeImages(samples, join(folder, 'samples.png'), { columns: 8 });
  const [output, report] = ['sst.nc', 'sst.html'].map((name) => join(folder, name));
  await fill(FIELD, { ...options, backend: 'cpu', output, report });
  return model;
}
