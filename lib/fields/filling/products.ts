// What `fill` can write beside the estimates: draws, the components and a report.
import { concatenate } from '../../core/loops.js';
import type { RunOptions } from '../../core/options.js';
import { breathe, inSlices } from '../../core/tasks.js';
import { cellCount } from '../data/grid.js';
import type { Dataset } from '../data/types.js';
import type { LatentPosterior, Posterior } from '../inference/posterior.js';
import { encodeComponents, type Like, type OutputOptions } from '../io/outputs.js';
import type { PpcaModel } from '../model.js';
import { inThread } from '../thread/thread.js';

/** For each variable: members x `steps` x cells, in its own units. */
export async function drawsOf(
  model: PpcaModel,
  given: Dataset,
  count: number,
  steps: readonly number[],
  run: RunOptions,
): Promise<Float32Array[]> {
  const size = cellCount(model.grid);
  const { log } = model.describe();
  const draws = await model.draw({ ...run, count, given });
  const out = model.variables.map(() => new Float32Array(count * steps.length * size));
  const copy = (first: number, end: number): void => {
    for (let at = first; at < end; at++) {
      const field = draws[Math.floor(at / steps.length)].u[steps[at % steps.length]];
      out.forEach((own, v) => {
        const values = field.subarray(v * size, (v + 1) * size);
        own.set(log ? values.map(Math.exp) : values, at * size);
      });
    }
  };
  await inSlices(count * steps.length, copy, { cost: size * out.length, signal: run.signal });
  return out;
}

/** The mean, then the first components. */
async function columnsOf(model: PpcaModel, count: number): Promise<Float64Array[]> {
  const columns: Float64Array[] = [];
  for (let k = -1; k < Math.min(model.rank, count); k++) {
    await breathe();
    columns.push(model.component(k));
  }
  return columns;
}

export async function componentsOf(
  model: PpcaModel,
  like: readonly Like[],
  { times, scores }: LatentPosterior,
  options: OutputOptions,
): Promise<Uint8Array> {
  const size = cellCount(model.grid);
  const [mean, ...columns] = await columnsOf(model, model.rank);
  const partOf = (column: Float64Array, v: number): Float64Array => column.slice(v * size, (v + 1) * size);
  const components: Float64Array[] = [];
  for (const v of like.keys())
    components.push(
      await concatenate(
        columns.map((column) => partOf(column, v)),
        Float64Array,
      ),
    );
  const means = like.map((_, v) => partOf(mean, v));
  const explained = Float64Array.from(model.explainedVariance);
  return encodeComponents(
    {
      like,
      times,
      means,
      components,
      scores: Float64Array.from(scores.flat()),
      explained,
      log: model.describe().log,
    },
    options,
  );
}

export async function reportOf(
  model: PpcaModel,
  data: Dataset,
  posterior: Posterior,
  dated: boolean,
): Promise<Uint8Array> {
  const { fields = [], points } = data;
  const { grid, variables } = model;
  const { drawFillReport, SHOWN_COMPONENTS } = await import('../render/fill-report.js');
  const [mean, ...components] = await columnsOf(model, SHOWN_COMPONENTS);
  return drawFillReport({
    ...model.summary,
    fields,
    posterior,
    dated,
    grid,
    variables,
    mean,
    components,
    log: model.describe().log,
    points: points && { ...points, ...(await inThread('locatePoints', [data, model.timeStep], {})) },
  });
}
