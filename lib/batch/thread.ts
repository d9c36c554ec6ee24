// What each thread of a pool runs. Files are written by the main thread alone, which can clean up at exit.
import { workerData } from 'piscina';
import { failureOf, type Failure } from '../core/errors.js';
import type { MachineOptions } from '../core/options.js';
import { SHELF, Shelf } from '../images/frame/kernels.js';
import type { ImageSource } from '../images/image.js';
import { readBoxes } from '../images/io/boxes.js';
import { openImages } from '../images/io/read-images.js';
import { answers, joinPool } from '../images/kernels/open.js';
import { learn, type LearnOptions } from '../images/models/learn.js';
import type { ImageModel } from '../images/models/model.js';
import { previewOf, type Preview } from '../images/models/report.js';
import type { Run, Summary } from '../images/models/settings.js';
import { loadModel } from '../load.js';
import { examine, hashOf } from './examine.js';
import { fenceOf } from './fence.js';
import type { Inputs, Job } from './jobs.js';
import { Store, type JobRecord } from './store.js';

export interface Plan {
  /** One counter, from which each thread takes its place. */
  places: Int32Array;
  /** The options of each place. */
  machines: Pick<MachineOptions, 'backend' | 'devices' | 'threads'>[];
}

export interface PixelTask {
  images: readonly ImageSource[];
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

/** A job of a batch, and the run that wants it. */
export interface Order extends Job {
  output: string;
  run: string;
  preview: boolean;
}

export interface FileTask extends Order {
  /** If given, the real paths of the only folders that it may use. */
  roots?: readonly string[];
}

/** What is to be written: nothing if the job was done, a record if it lacked only its pictures, or a model too. */
export interface Completed {
  record: JobRecord;
  changed: boolean;
  bytes?: Uint8Array;
}

export interface Setback extends Failure {
  lostDevice?: number;
}

const { places, machines } = workerData as Plan;
const place = Atomics.add(places, 0, 1) % machines.length;
const machine = machines[place];
const device = machine.devices?.[0];
joinPool(1 + place);

async function setbackOf(error: unknown): Promise<Setback> {
  const failure = failureOf(error);
  const lost =
    failure.code === 'ERR_DEVICE' && device !== undefined && !(await answers(device, machine.threads));
  return { ...failure, lostDevice: lost ? device : undefined };
}

async function learnFrom({ images, options, preview }: PixelTask): Promise<Learned> {
  const warnings: string[] = [];
  using shelf = new Shelf();
  const shared = { ...machine, [SHELF]: shelf };
  const model = await learn(images, { ...options, ...shared, onWarning: (text) => warnings.push(text) });
  return {
    bytes: await model.toBytes(),
    summary: { wavelets: model.describe().wavelets, ...model.summary },
    run: { ...(model.run as Run), device },
    warnings,
    preview: preview ? await previewOf(model, shared) : undefined,
  };
}

async function openInputs(inputs: Inputs): Promise<{ images: ImageSource[]; negatives?: ImageSource[] }> {
  const whole = await openImages(inputs.images);
  return {
    images: inputs.boxes === undefined ? whole : await readBoxes(inputs.boxes, whole, { shared: true }),
    negatives: inputs.negatives && (await openImages(inputs.negatives)),
  };
}

async function complete(task: FileTask): Promise<Completed> {
  const { name, options, preview, roots } = task;
  const store = new Store(task.output, task.run);
  const allow = roots && fenceOf(roots);
  if (allow) await Promise.all(store.pathsOf(name).map(allow));
  store.checkTurn();
  const { inputs, fingerprint, warnings } = await examine(task, task.run, allow);

  const record = await store.current(name, fingerprint);
  if (record) {
    if (!preview || record.preview) return { record, changed: false };
    const model = (await loadModel(store.modelPath(name))) as ImageModel;
    return { record: { ...record, preview: await previewOf(model, machine) }, changed: true };
  }

  const { images, negatives } = await openInputs(inputs);
  const learned = await learnFrom({ images, options: { ...options, negatives }, preview });
  const { backend, seconds } = learned.run;
  const fit = { ...learned.summary, backend, device, seconds, warnings: [...warnings, ...learned.warnings] };
  return {
    record: { fingerprint, hash: hashOf(learned.bytes), fit, preview: learned.preview },
    changed: true,
    bytes: learned.bytes,
  };
}

export const learnPixels = (task: PixelTask): Promise<Learned | Setback> => learnFrom(task).catch(setbackOf);

export const completeFiles = (task: FileTask): Promise<Completed | Setback> =>
  complete(task).catch(setbackOf);
