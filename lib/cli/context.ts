// What a command's action is given, and how its result is printed. An action imports the calls that it
// makes only when it runs, so that no command pays for another's libraries.
import type { Command } from 'commander';
import { UsageError } from '../core/errors.js';
import type { Progress, RunOptions } from '../core/options.js';
import { checkOutputs, namesFolder } from '../files/files.js';
import type { ImageSource } from '../images/image.js';

export interface Context<Flags> {
  args: string[];
  /** The command's own flags. */
  flags: Flags;
  /** The flags that all commands have, with progress and warnings wired to the terminal. */
  options: RunOptions;
  /** Opens images, after making sure that the output files can be written and are none of the inputs. */
  prepare: (paths: {
    images?: string[];
    /** A table of crops to take from them. */
    boxes?: string;
    inputs?: string[];
    outputs?: (string | undefined)[];
  }) => Promise<ImageSource[]>;
}

export interface Output {
  json: object;
  text: string;
}

async function progressBar(): Promise<{ show: (progress: Progress) => void; hide: () => void }> {
  const { Format, SingleBar } = (await import('cli-progress')).default;
  const bar = new SingleBar({
    format: '{stage} [{bar}] {value}/{total}{pace}',
    clearOnComplete: true,
    linewrap: true,
  });
  return {
    show({ stage, done, total, rate }) {
      const pace = rate
        ? `, ${rate.toPrecision(3)} a second, ${Format.TimeFormat(Math.round((total - done) / rate), { autopaddingChar: '' }, 1)} left`
        : '';
      if (!bar.isActive) bar.start(total, done, { stage, pace });
      bar.setTotal(total);
      bar.update(done, { stage, pace });
    },
    hide() {
      bar.stop();
    },
  };
}

export function action<Flags>(
  run: (context: Context<Flags>) => Promise<Output>,
): (this: Command) => Promise<void> {
  return async function () {
    const { checkOptions, runShape } = await import('../core/options.js');
    const { json, seed, backend, devices, threads, ...flags } = this.opts<RunOptions & { json?: true }>();
    const bar = process.stderr.isTTY ? await progressBar() : undefined;
    const warnings: string[] = [];
    const onWarning = (message: string): void => {
      bar?.hide();
      warnings.push(message);
      console.error(`warning: ${printable(message)}`);
    };
    const options = { seed, backend, devices, threads, onWarning, onProgress: bar?.show };
    checkOptions(runShape, options);

    const prepare: Context<Flags>['prepare'] = async ({ images = [], boxes, inputs = [], outputs = [] }) => {
      const folder = outputs.find((output = '') => namesFolder(output));
      if (folder) throw new UsageError(`${folder} is a folder. Name a file.`);
      if (images.length === 0) return checkOutputs(outputs, inputs).then(() => []);
      const { mapFew } = await import('../core/map-few.js');
      const { listImages, openImages } = await import('../images/io/read-images.js');
      const files = (await mapFew(images, (path) => listImages(path, { onWarning }))).flat();
      await checkOutputs(outputs, [...inputs, boxes, ...files]);
      const opened = await openImages(files, { onWarning });
      return boxes === undefined ? opened : (await import('../images/io/boxes.js')).readBoxes(boxes, opened);
    };
    const output = await run({ args: this.args, flags: flags as Flags, options, prepare }).finally(bar?.hide);
    const value = Array.isArray(output.json) ? output.json : { ...output.json, warnings };
    process.stdout.write(`${json ? JSON.stringify(value) : output.text}\n`);
  };
}

/** File names come from outside, so they may not move the cursor or break a line. */
export const printable = (text: string): string =>
  /\p{Cc}/u.test(text) ? JSON.stringify(text).replace(/\p{Cc}/gu, '?') : text;

/** A line of cells. */
export const line = (...cells: (string | undefined)[]): string =>
  cells.flatMap((cell) => (cell === undefined ? [] : printable(cell))).join('\t');
