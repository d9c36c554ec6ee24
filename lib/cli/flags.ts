// Turns text into values. Whether a value is in range is for the API to say.
import { Command, InvalidArgumentError, Option } from 'commander';
import { parseSize, type Size } from '../images/image.js';

export function number(text: string): number {
  const value = Number(text);
  if (text.trim() === '' || Number.isNaN(value))
    throw new InvalidArgumentError('Expected a number, such as 2 or 0.5.');
  return value;
}

export function numbers(text: string): number[] {
  return text === 'none' ? [] : text.split(',').map(number);
}

export function size(text: string): Size {
  const parsed = parseSize(text);
  if (!parsed) throw new InvalidArgumentError('Expected WIDTHxHEIGHT, such as 100x40.');
  return parsed;
}

export function interval(text: string): [number, number] {
  const ends = text.split(':');
  if (ends.length > 2) throw new InvalidArgumentError('Expected LEAST:MOST, such as 60:120, or one number.');
  return [number(ends[0]), number(ends[ends.length - 1])];
}

export const IMAGES = 'image files, folders of them, or a .npy of count x height x width';

/** A command with the flags that all have. */
export function command(name: string, description: string, example: string): Command {
  return new Command(name)
    .description(description)
    .addHelpText('after', `\nExample:\n  sparse-frame ${name} ${example}`.trimEnd())
    .optionsGroup('Every command:')
    .option('--json', 'print one JSON value')
    .option('--seed <n>', 'the same seed gives the same result (default: 0)', number)
    .option('--backend <name>', 'auto, cpu or cuda (default: auto)')
    .option('--devices <list>', 'the GPUs that may be used, such as 0,1', numbers)
    .option('--threads <n>', 'CPU threads (default: every core)', number)
    .optionsGroup('Options:');
}

export function withDictionary(base: Command): Command {
  return base
    .option(
      '--scales <list>',
      'Gabor scales, such as 0.7,1,1.4, or none; they replace the default DoGs too',
      numbers,
    )
    .option('--dog <list>', 'widths of differences of Gaussians in pixels, such as 25,49, or none', numbers);
}

/** The flags of any command that learns sparse templates. It goes last, as it opens a group. */
export function withTemplate(base: Command, wavelets = '400, or fewer for a small template'): Command {
  return withDictionary(base)
    .option('--boxes <boxes.csv>', 'use these crops of the images: file, left, top, width, height')
    .option('--published', "the paper's model alone: no warp, and a white-noise reference")
    .option('--grey', 'leave colour out')
    .option('--no-normalize', 'take the pixels as they are')
    .option('--local-contrast', 'even out the contrast across each image')
    .option('--wavelets <n>', `pursuit steps (default: ${wavelets})`, number)
    .option('--shift <px>', 'how far a wavelet may slide; 0 is rigid (default: 0, or 1 if published)', number)
    .optionsGroup('Sampler settings, which tune themselves unless given:')
    .option('--chains <n>', 'new samples for each gradient', number)
    .option('--iterations <n>', 'run exactly this many gradient steps', number)
    .option('--step-size <x>', 'leapfrog step size', number)
    .option('--leapfrog-steps <n>', 'steps in each trajectory', number)
    .option('--mass <x>', 'the mass that goes with --step-size (default: 0.1)', number);
}

export const TEMPLATE_SIZE = 'template size (default: the median shape, 100 on its longer side)';
export const SCENE_SIZE = 'the size that images are brought to (default: about 100 on the longer side)';

/** The flags of `learn` that decide the model. */
export function withLearning(base: Command): Command {
  base
    .option('--size <WxH>', TEMPLATE_SIZE, size)
    .option('--dense', 'a weight for every wavelet, with no pursuit')
    .option('--align', "also infer each image's position, size, angle and flip")
    .option('--angles <A:B>', 'degrees that --align may turn an image (default: -40:40)', interval)
    .option('--no-flip', 'the pattern is never mirrored')
    .option('--negatives <images...>', 'images without the pattern, to tune detection')
    .option('--checks', 'also learn how good images vary, for check')
    .option(
      '--check-size <px>',
      'images are checked at the area of a square of this side (default: 192)',
      number,
    );
  return withTemplate(base);
}

export const concurrency = (): Option =>
  new Option('--concurrency <n>', 'jobs at once (default: one for each core, or 64 for each GPU)').argParser(
    number,
  );
