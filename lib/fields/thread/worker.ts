// The other side of thread.ts. Jobs take turns while they wait for native calls.
import { parentPort } from 'node:worker_threads';
import { failureOf } from '../../core/errors.js';
import type { RunOptions } from '../../core/options.js';
import { gridOver, type GridLayout } from '../data/sites.js';
import { sourceOf } from '../data/source.js';
import { Timeline } from '../data/timeline.js';
import type { Dataset, Places } from '../data/types.js';
import { drawsOf, gridOf, latentOf, placesOf } from '../inference/directions.js';
import { fieldGiven, jointOf, latentGiven } from '../inference/joint.js';
import { buffersIn } from '../io/file-thread.js';
import { learn } from '../selection/learn.js';
import { revive, type PlainState, type State } from '../state/state.js';
import type { Reply, Request } from './thread.js';

const onState =
  <Rest extends unknown[], Result>(job: (state: State, ...rest: Rest) => Result) =>
  (state: PlainState, ...rest: Rest): Result =>
    job(revive(state), ...rest);

/** The last parameter of each takes the options. */
const jobs = {
  learn,
  inferLatent: onState(latentOf),
  inferGrid: onState(gridOf),
  inferPlaces: onState(placesOf),
  drawMany: onState(drawsOf),
  jointOf: onState(jointOf),
  fieldGiven: onState(fieldGiven),
  latentGiven: onState(latentGiven),
  gridOver: (points: Places, wanted: Places | undefined, layout: GridLayout, _: RunOptions) =>
    gridOver(points, wanted, layout),
  locatePoints(data: Dataset, timeStep: number, _: RunOptions) {
    const timeline = new Timeline(sourceOf(data), timeStep);
    return { ...timeline.locate(data.points), stepTimes: timeline.times };
  },
};
export type Jobs = typeof jobs;

async function answer({ name, inputs, options, port }: Request): Promise<void> {
  const controller = new AbortController();
  const send = (reply: Reply): void => {
    port.postMessage(reply, 'result' in reply ? buffersIn(reply.result) : []);
  };
  port.on('message', () => undefined).on('close', controller.abort.bind(controller));
  const run: RunOptions = {
    signal: controller.signal,
    onProgress: (progress) => {
      send({ progress });
    },
    onWarning: (warning) => {
      send({ warning });
    },
  };
  try {
    send({ result: await (jobs[name] as (...all: unknown[]) => unknown)(...inputs, { ...options, ...run }) });
  } catch (error) {
    send({ error: failureOf(error) });
  }
}

parentPort?.on('message', (request: Request) => void answer(request));
