// The thread in which NetCDF files are read and encoded. It does one job and ends.
import { parentPort, workerData } from 'node:worker_threads';
import { messageOf, OptionError, UsageError } from '../../core/errors.js';
import type { Filled } from '../../ppca/posterior.js';
import { encodeHdf5 } from './hdf5.js';
import { readNetcdf, type Request } from './read.js';
import { variablesOf, type Frame } from './write.js';

export type Job = { read: Request } | { frames: Frame[]; filled: Filled[] };

/** An error loses its class on the way between threads. */
export interface Reply {
  result?: unknown;
  warnings: string[];
  failure?: { message: string; usage: boolean; option?: string };
}

const job = workerData as Job;
const reply: Reply = { warnings: [] };
const moved: ArrayBufferView[] = [];
try {
  if ('read' in job) {
    const fields = (reply.result = await readNetcdf(job.read, (message) => reply.warnings.push(message)));
    moved.push(...fields.flatMap(({ data, errors }) => (errors ? [data, errors] : [data])));
  } else {
    const { globals, variables } = variablesOf(job.frames, job.filled);
    moved.push((reply.result = await encodeHdf5(globals, variables)));
  }
} catch (error) {
  const option = error instanceof OptionError ? { option: error.option, message: error.problem } : {};
  reply.failure = { message: messageOf(error), usage: error instanceof UsageError, ...option };
}
parentPort?.postMessage(
  reply,
  moved.map(({ buffer }) => buffer as ArrayBuffer),
);
