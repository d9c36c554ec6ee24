// Files in, files out: all that the `fill` command does.
import { InputError } from '../core/errors.js';
import { checkOptions, warn, type RunOptions } from '../core/options.js';
import { abortable, stopwatch } from '../core/tasks.js';
import { checkOutputs, writeBytes } from '../files/files.js';
import { timesOf } from './data/source.js';
import type { Field } from './data/types.js';
import { readInputs, type Inputs } from './filling/inputs.js';
import { checkCall, fillShape, only, type FillOptions } from './filling/options.js';
import { componentsOf, drawsOf, reportOf } from './filling/products.js';
import { absentSteps, RegularAxis } from './filling/regular.js';
import type { Filled } from './inference/posterior.js';
import { fieldShape, listFields, listLevels } from './io/fields.js';
import { encodeOutput, historyOf, prepareOutput, writeOutput } from './io/outputs.js';
import type { FilledLevel, Like, OutputFile } from './io/outputs.js';
import { holdsPoints } from './io/points.js';
import { fitPpca, PpcaModel } from './model.js';
import { ppcaShape } from './options.js';
import type { Baselines } from './selection/baselines.js';
import { inThread, startThread } from './thread/thread.js';

export interface LevelResult {
  rank: number;
  /** Of the first variable, in the gaps that were hidden when the model was fitted. */
  validationRmse: number | null;
  /** The errors of simple interpolation in the same gaps. */
  baselines: Baselines | null;
  /** For stations: the error at a place that has none. */
  newPlaceRmse?: number;
  converged: boolean;
  logLikelihood: number;
}

/** With several levels, these are the first's, and `levels` has each one's. */
export interface FillResult extends LevelResult {
  model: PpcaModel;
  levels?: (LevelResult & { level: number })[];
  /** Without reading and writing files. */
  seconds: number;
}

interface Outcome {
  model: PpcaModel;
  result: LevelResult;
  seconds: number;
  filled?: FilledLevel;
  /** All but the filled fields. */
  files: OutputFile[];
}

async function fillLevel(
  { data: given, places, dated }: Inputs,
  options: FillOptions,
  run: RunOptions,
  saved?: PpcaModel,
): Promise<Outcome> {
  const { output, every, draws, report, components, save } = options;
  const { fields } = given;
  const lap = stopwatch();
  const data = { ...given };
  let axis: RegularAxis | undefined;
  if (every !== undefined && fields.length > 0) {
    axis = new RegularAxis(timesOf(fields[0]), every, fields[0]);
    data.fields = [];
    for (const field of fields) data.fields.push(await axis.addToField(field));
  }
  const values = data.fields.reduce((sum, field) => sum + field.data.length, 0);
  if (!places) await prepareOutput(output, fields, { values, draws });

  const covariate = fields.length > 0 ? Object.keys(fields[0].covariates ?? {}) : options.covariate;
  const model = saved ?? (await fitPpca(data, { ...only(ppcaShape, options), ...run, covariate }));
  if (every !== undefined && !axis && given.points) {
    axis = new RegularAxis((await inThread('locatePoints', [given, model.timeStep], {})).stepTimes, every);
    data.points = axis.addToPoints(given.points);
  }
  const prediction = places && (await model.predict(data, places, run));
  const posterior =
    places && report === undefined
      ? undefined
      : await model.posterior(data, { ...run, denoise: options.denoise });
  const latent = prediction ?? posterior;

  const timeUnits = dated ? 'days since 1970-01-01' : undefined;
  const like: Like[] =
    fields.length > 0
      ? fields
      : model.variables.map((variable) => ({ ...variable, grid: model.grid, timeUnits }));
  let filled: FilledLevel | undefined;
  if (posterior && !places) {
    const steps = axis?.stepsIn(posterior) ?? [...posterior.times.keys()];
    filled = { posterior: (await axis?.pick(posterior)) ?? posterior, like };
    if (draws !== undefined) filled.draws = await drawsOf(model, data, draws, steps, run);
  }
  const seconds = lap();

  const files: OutputFile[] = [];
  if (places && prediction) files.push([output, await places.encode(prediction)]);
  if (report !== undefined && posterior) files.push([report, await reportOf(model, data, posterior, dated)]);
  if (components !== undefined && latent)
    files.push([
      components,
      await componentsOf(model, like, latent, { ...run, history: historyOf(options) }),
    ]);
  if (save !== undefined) files.push([save, await model.toBytes()]);
  const { validation, converged } = model.summary;
  const result = {
    rank: model.rank,
    validationRmse: validation?.rmse ?? null,
    baselines: validation?.baselines ?? null,
    newPlaceRmse: validation?.newPlaceRmse,
    converged,
    logLikelihood: latent?.logLikelihood ?? NaN,
  };
  return { model, result, seconds, filled, files };
}

/** A level that has no value, such as one below the sea floor, stays missing. */
function unfilled(fields: readonly Field[], { filled }: Outcome): FilledLevel {
  const missing = (like: Filled): Filled => {
    const mean = new Float32Array(like.mean.length).fill(NaN);
    return { name: like.name, mean, standardError: mean.slice(), flags: new Int8Array(mean.length).fill(-1) };
  };
  const posterior = { ...filled?.posterior, variables: filled?.posterior.variables.map(missing) ?? [] };
  return {
    posterior,
    like: fields,
    draws: filled?.draws?.map(({ length }) => new Float32Array(length).fill(NaN)),
  };
}

/** Fills the gaps in fields, or maps points. Nothing is written until all is computed. */
export async function fill(inputs: string | readonly string[], options: FillOptions): Promise<FillResult> {
  checkOptions(fillShape, options, ['output']);
  const { seed, backend, threads, signal, onProgress, output } = options;
  // The fit and the posterior see the same data, and would say the same of them.
  const said = new Set<string>();
  const onWarning = (message: string): void => {
    if (!said.has(message)) warn(options, message);
    said.add(message);
  };
  const run = { seed, backend, threads, signal, onProgress, onWarning };
  return abortable(signal, async () => {
    startThread();
    const files = await listFields(inputs);
    const isTable = await holdsPoints(files, run);
    const levels =
      isTable || options.level !== undefined
        ? []
        : await listLevels(files, { ...only(fieldShape, options), ...run });
    checkCall(isTable, levels.length, options);
    const read = [
      ...files,
      options.at,
      options.points,
      options.model,
      options.mask,
      options.covariate,
    ].flat();
    await checkOutputs([output, options.save, options.report, options.components], read);
    const saved = options.model === undefined ? undefined : await PpcaModel.load(options.model);

    const outcomes: (Outcome & { level?: number })[] = [];
    const layers: (FilledLevel | Field[])[] = [];
    for (const level of levels.length > 1 ? levels : [options.level]) {
      const own = await readInputs(files, isTable, { ...options, ...run, level }, run, saved);
      const { fields } = own.data;
      const absent =
        fields.length > 0 && !own.places && options.every === undefined ? absentSteps(fields[0]) : 0;
      if (absent > 0)
        onWarning(
          `${absent} steps are absent from the time axis, and from the output too. --every DAYS fills them`,
        );
      if (layers.length === 0 && levels.length > 1)
        await prepareOutput(output, fields, {
          values: fields.length * fields[0].data.length,
          levels: levels.length,
          draws: options.draws,
        });
      if (levels.length > 1 && !fields[0].data.some(Number.isFinite)) {
        layers.push(fields);
        continue;
      }
      const outcome = await fillLevel(own, options, run, saved);
      outcomes.push({ ...outcome, level });
      if (outcome.filled) layers.push(outcome.filled);
    }
    if (outcomes.length === 0) throw new InputError('no level has a value to fill from.');
    const [first] = outcomes;
    const all = layers.map((layer) => (Array.isArray(layer) ? unfilled(layer, first) : layer));
    const filled =
      all.length > 0
        ? await encodeOutput(output, all, { ...run, history: historyOf(options), consume: true })
        : [];
    signal?.throwIfAborted();
    await writeOutput(output, filled, files);
    for (const [path, bytes] of first.files) await writeBytes(path, bytes);
    return {
      model: first.model,
      ...first.result,
      ...(levels.length > 1 && { levels: outcomes.map(({ level = NaN, result }) => ({ level, ...result })) }),
      seconds: outcomes.reduce((sum, { seconds }) => sum + seconds, 0),
    };
  });
}
