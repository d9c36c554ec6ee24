// A template's basis and sampler. Making them costs a tenth of learning it, so a caller that learns a model and then
// samples it may keep them on a shelf in between.
import type { RunOptions } from '../../core/options.js';
import type { Backend } from '../kernels/backend.js';
import type { Basis } from '../kernels/basis.js';
import type { Sampler } from '../kernels/sampler.js';
import { basisOf, type Template } from './template.js';

export interface Kernels extends Disposable {
  basis: Basis;
  sampler: Sampler;
}

/** The key of a shelf among a call's options. Being a symbol, it is no option of the API. */
export const SHELF = Symbol('shelf');

/** For calls on one back end. It frees what it holds when it is disposed. */
export class Shelf implements Disposable {
  readonly byWavelets = new Map<Template['wavelets'], Kernels>();

  [Symbol.dispose](): void {
    for (const kernels of this.byWavelets.values()) kernels[Symbol.dispose]();
  }
}

async function makeKernels(backend: Backend, template: Template): Promise<Kernels> {
  const basis = await basisOf(backend, template);
  const sampler = await backend.createSampler(basis).catch((error: unknown) => {
    basis.dispose();
    throw error;
  });
  return {
    basis,
    sampler,
    [Symbol.dispose]() {
      basis.dispose();
      sampler.dispose();
    },
  };
}

export async function kernelsOf(
  backend: Backend,
  template: Template,
  { [SHELF]: shelf }: RunOptions & { [SHELF]?: Shelf },
): Promise<Kernels> {
  const kernels = shelf?.byWavelets.get(template.wavelets) ?? (await makeKernels(backend, template));
  if (!shelf) return kernels;
  shelf.byWavelets.set(template.wavelets, kernels);
  return { ...kernels, [Symbol.dispose]: () => undefined };
}
