// The two stages: choose the wavelets, then fit their weights.
import { columnMeans } from '../../core/arrays.js';
import { InputError, OptionError } from '../../core/errors.js';
import type { RunOptions } from '../../core/options.js';
import { statsOf } from '../../core/stats.js';
import { stopwatch } from '../../core/tasks.js';
import { sizeText } from '../image.js';
import type { Backend } from '../kernels/backend.js';
import { estimateLogZ, type LogZ } from './anneal.js';
import { fitWeights, type Fit, type FitOptions } from './fit.js';
import { kernelsOf } from './kernels.js';
import { pursue } from './pursuit.js';
import { Offsets, withUnitNoise, type Reference } from './reference.js';
import { arrange, pooledResponses, type Template } from './template.js';

export interface Learned extends Fit, LogZ {
  template: Template;
  observed: Float32Array;
  explained: number;
  seconds: { pursuit: number; fit: number };
}

export function checkFit({ dictionary, size }: Pick<Template, 'dictionary' | 'size'>): void {
  const needed = 2 * Math.min(...dictionary.bands.map(({ margin }) => margin)) + 1;
  if (needed > Math.min(size.width, size.height)) {
    const problem = `no wavelet fits a ${sizeText(size)} template, as the smallest needs ${needed} pixels each way`;
    throw new OptionError('scales', `${problem}. Use smaller scales or a larger size`);
  }
}

/** With a `reference`, the pursuit works on its `residuals`, which are what it leaves of the images. */
export async function learnSparse(
  backend: Backend,
  stack: Float32Array,
  { steps, ...grid }: Omit<Template, 'wavelets'> & { steps: number },
  options: FitOptions & RunOptions,
  reference?: Reference & { residuals: Float32Array },
): Promise<Learned> {
  const lap = stopwatch();
  using borrowed = await backend.borrowBank(grid.dictionary, grid.size);
  const { bank } = borrowed;
  using images = await backend.upload(reference?.residuals ?? stack);
  const taken = await pursue(bank, images, { steps, shift: grid.shift }, options);
  if (taken.length === 0)
    throw new InputError('no wavelet responds to these images. Normalise them, or use other scales.');
  const explained = 1 - (await images.energy()) / (await statsOf(stack)).energy;
  const template = { ...grid, wavelets: arrange(taken, grid.dictionary, grid.size) };
  const pursuit = lap();

  using kernels = await kernelsOf(backend, template, options);
  const { basis, sampler } = kernels;
  await images.write(stack);
  const pooled = await pooledResponses(bank, images, template);
  const observed = columnMeans(reference ? pooled.map(withUnitNoise) : pooled, basis.size);
  const offsets = reference && (await Offsets.of(backend, basis, reference));
  const fit = await fitWeights(sampler, observed, options, offsets);
  const logZ = await estimateLogZ(sampler, fit.weights, fit.schedule, options, offsets);
  return { template, observed, explained, ...fit, ...logZ, seconds: { pursuit, fit: lap() } };
}
