// The other side of file-thread.ts. Each job loads only what it needs.
import { parentPort } from 'node:worker_threads';
import { failureOf } from '../core/errors.js';
import { buffersIn, type Reply } from './file-thread.js';

export type Warn = (message: string) => void;

const lazily =
  <Module, Request, Result>(
    load: () => Promise<Module>,
    pick: (module: Module) => (request: Request, warn: Warn) => Promise<Result>,
  ) =>
  async (request: Request, warn: Warn): Promise<Result> =>
    pick(await load())(request, warn);

const jobs = {
  readNetcdf: lazily(
    () => import('./netcdf/read.js'),
    (module) => module.readNetcdf,
  ),
  encodeNetcdf: lazily(
    () => import('./netcdf/write.js'),
    (module) => module.encodeNetcdf,
  ),
  parsePoints: lazily(
    () => import('./point-tables.js'),
    (module) => module.parsePoints,
  ),
  parsePlaces: lazily(
    () => import('./point-tables.js'),
    (module) => module.parsePlaces,
  ),
  encodePlaces: lazily(
    () => import('./point-tables.js'),
    (module) => module.encodePlaces,
  ),
};
export type Jobs = typeof jobs;

async function answer({ name, request }: { name: keyof Jobs; request: unknown }): Promise<void> {
  const reply: Reply = { warnings: [] };
  try {
    const job = jobs[name] as (request: unknown, warn: Warn) => Promise<unknown>;
    reply.result = await job(request, (message) => reply.warnings.push(message));
  } catch (error) {
    reply.error = failureOf(error);
  }
  parentPort?.postMessage(reply, buffersIn(reply.result));
}

parentPort?.on('message', (job: Parameters<typeof answer>[0]) => void answer(job));
