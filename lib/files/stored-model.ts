// What every kind of model has: a description, and a file.
import { describe, UsageError } from '../core/errors.js';
import { isList } from '../core/options.js';
import { FORMAT_VERSION, type Archive } from './archive.js';
import { writeBytes } from './files.js';

const TEMPLATES = 'learn, cluster or codebook';
const SPARSE = 'learn, without the dense option';
const DRAWN = 'learn, cluster, codebook or train';

/** For each call that only some kinds answer: its name in a message, and the commands that make those kinds. */
const TASKS = {
  sample: ['sample', TEMPLATES],
  score: ['score', 'learn'],
  evaluate: ['score', 'learn'],
  detect: ['detect', TEMPLATES],
  check: ['check', 'learn, with the checks option'],
  encode: ['encode', SPARSE],
  restore: ['restore', SPARSE],
  classify: ['classify', 'train or cluster'],
  sketch: ['a sketch', DRAWN],
  saveSketch: ['a sketch', DRAWN],
  arrays: ['writing arrays', TEMPLATES],
  saveArrays: ['writing arrays', TEMPLATES],
} as const;

export type Task = keyof typeof TASKS;

function refusal({ kind }: StoredModel, task: Task): UsageError {
  const [name, makers] = TASKS[task];
  return new UsageError(`${name} needs a model from ${makers}, but this is a ${kind} model.`);
}

export abstract class StoredModel {
  abstract readonly kind: string;
  /** That of the file which the model was read from, if any. It is always saved in the newest. */
  protected formatVersion = FORMAT_VERSION;

  // A file may hold any kind, so a call that this kind lacks says so. Only `loadModel` shows these in its type.
  static {
    for (const task of Object.keys(TASKS) as Task[]) {
      Object.defineProperty(this.prototype, task, {
        value(this: StoredModel) {
          return Promise.reject(refusal(this, task));
        },
      });
    }
  }

  abstract describe(): { kind: string; formatVersion: number };
  abstract toBytes(): Promise<Uint8Array>;

  /** @internal */
  readFrom(archive: Archive): this {
    [this.formatVersion] = archive.integers('formatVersion', []);
    return this;
  }

  async save(path: string): Promise<void> {
    await writeBytes(path, await this.toBytes());
  }
}

/** Refuses the first model that is not `able` to do the task. */
export function checkModels(
  models: readonly StoredModel[],
  task: Task,
  able: (model: StoredModel) => boolean,
): void {
  if (!isList(models) || !models.every((model) => model instanceof StoredModel))
    throw new UsageError(`models: expected a list of models, but got ${describe(models)}`);
  const unable = models.find((model) => !able(model));
  if (unable) throw refusal(unable, task);
}
