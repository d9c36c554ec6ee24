// What each thread of a pool runs. Files are written by the main thread alone, which can clean up at exit.
import { workerData } from 'piscina';
import { failureOf, type Failure } from '../core/errors.js';
import type { MachineOptions } from '../core/options.js';
import type { ImageSource } from '../images/image.js';
import { readBoxes } from '../images/io/boxes.js';
import { openImages } from '../images/io/read-images.js';
import { useLane } from '../images/kernels/open.js';
import { learn, type LearnOptions } from '../images/models/learn.js';
import { previewOf, type Preview } from '../images/models/report.js';
import type { Run, Summary } from '../images/models/settings.js';
import { loadModel } from '../load.js';
import type { Inputs } from './jobs.js';

export interface Plan {
  /** One counter, from which each thread takes its place. */
  places: Int32Array;
  /** The options of each place. */
  machines: Pick<MachineOptions, 'backend' | 'devices' | 'threads'>[];
}

export interface Task {
  source: Inputs | { pixels: readonly ImageSource[] };
  options: LearnOptions;
  preview: boolean;
}

export interface Learned {
  bytes: Uint8Array;
  summary: Summary & { wavelets: number };
  run: Run & { device?: number };
  warnings: string[];
  preview?: Preview;
}

const { places, machines } = workerData as Plan;
const place = Atomics.add(places, 0, 1) % machines.length;
const machine = machines[place];
useLane(1 + place);

async function openInputs({
  images,
  boxes,
  negatives,
}: Inputs): Promise<{ pixels: ImageSource[]; negatives?: ImageSource[] }> {
  const whole = await openImages(images);
  return {
    pixels: boxes === undefined ? whole : await readBoxes(boxes, whole, { shared: true }),
    negatives: negatives && (await openImages(negatives)),
  };
}

export async function learnTask({ source, options, preview }: Task): Promise<Learned | Failure> {
  try {
    const warnings: string[] = [];
    const { pixels, ...opened } = 'pixels' in source ? source : await openInputs(source);
    const model = await learn(pixels, {
      ...options,
      ...opened,
      ...machine,
      onWarning: (text) => warnings.push(text),
    });
    return {
      bytes: await model.toBytes(),
      summary: { wavelets: model.describe().wavelets, ...model.summary },
      run: { ...(model.run as Run), device: machine.devices?.[0] },
      warnings,
      preview: preview ? await previewOf(model, machine) : undefined,
    };
  } catch (error) {
    return failureOf(error);
  }
}

export async function previewTask(path: string): Promise<Preview | Failure> {
  return loadModel(path)
    .then((model) => previewOf(model, machine))
    .catch(failureOf);
}
