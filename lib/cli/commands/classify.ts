import { OptionError } from '../../core/errors.js';
import { writeBytes } from '../../files/files.js';
import type { ClassifyOptions, Ranked } from '../../index.js';
import { action, line, type Output } from '../context.js';
import { command, IMAGES, number } from '../flags.js';
import { picturePaths } from '../pictures.js';

function lineOf({ file, label, score, known, top }: Ranked): string {
  const others = top.slice(1).map((other) => `${other.label} ${other.score.toFixed(2)}`);
  return line(label, score.toFixed(2), file, ...others, known ? undefined : '(no class fits)');
}

const shown = (json: Ranked[]): Output => ({ json, text: json.map(lineOf).join('\n') });

export const classifyCommand = command('classify', 'label images', 'animals.npz photos/ --draw why/')
  .argument('<model.npz>', 'a classifier, or a mixture')
  .argument('<images...>', IMAGES)
  .option('--top <k>', 'how many of the likeliest labels to list (default: 1)', number)
  .option(
    '--explain <n>',
    'how many of the templates that decided a label to list and draw (default: 3)',
    number,
  )
  .option('--draw <folder>', 'draw each image with those templates')
  .action(
    action<ClassifyOptions & { draw?: string }>(
      async ({ args: [path, ...paths], flags: { draw, ...flags }, options, prepare }) => {
        const { loadModel } = await import('../../load.js');
        const model = await loadModel(path);
        const images = await prepare({ images: paths });
        if (draw === undefined) return shown(await model.classify(images, { ...flags, ...options }));
        if (model.kind !== 'classifier')
          throw new OptionError('draw', `it needs a model from train, but this is a ${model.kind} model`);
        const pictures = await picturePaths(draw, images, paths);
        const labelled = await model.classify(images, { ...flags, ...options });
        for (const [i, picture] of pictures.entries())
          await writeBytes(picture, await model.drawEvidence(images[i], labelled[i]));
        return shown(labelled);
      },
    ),
  );
