// The other side of file-thread.ts. Each job loads only what it needs.
import { parentPort } from 'node:worker_threads';
import { failureOf } from '../../core/errors.js';
import { buffersIn, type Reply } from './file-thread.js';

export type Warn = (message: string) => void;

/** Runs an export of a module, which is loaded at first use. */
const from =
  <Module>(load: () => Promise<Module>) =>
  <Request, Result>(pick: (module: Module) => (request: Request, warn: Warn) => Result) =>
  async (request: Request, warn: Warn): Promise<Awaited<Result>> =>
    await pick(await load())(request, warn);

const grids = from(() => import('./netcdf/read.js'));
const stations = from(() => import('./netcdf/stations.js'));
const rasters = from(() => import('./netcdf/rasters.js'));
const tables = from(() => import('./point-tables.js'));
const places = from(() => import('./place-tables.js'));
const jobs = {
  readNetcdf: grids(({ readNetcdf }) => readNetcdf),
  readLevels: grids(({ readLevels }) => readLevels),
  holdsStations: stations(({ holdsStations }) => holdsStations),
  readStations: stations(({ readStations }) => readStations),
  loadWriter: from(() => import('./formats/hdf5.js'))(({ loadInMemory }) => async (_: undefined) => {
    await loadInMemory();
  }),
  encodeNetcdf: from(() => import('./netcdf/write.js'))(({ encodeNetcdf }) => encodeNetcdf),
  encodeComponents: from(() => import('./netcdf/components.js'))(({ encodeComponents }) => encodeComponents),
  georeferenceOf: rasters(({ georeferenceOf }) => georeferenceOf),
  encodeRasters: rasters(({ encodeRasters }) => encodeRasters),
  parsePoints: tables(({ parsePoints }) => parsePoints),
  parsePlaces: places(({ parsePlaces }) => parsePlaces),
  encodePlaces: places(({ encodePlaces }) => encodePlaces),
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
