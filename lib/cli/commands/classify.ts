import { OptionError } from '../../core/errors.js';
import { writeBytes } from '../../files/files.js';
import type { ClassifyOptions } from '../../index.js';
import { action, line, type Output } from '../context.js';
import { command, IMAGES, number } from '../flags.js';
import { picturePaths } from '../pictures.js';

const shown = (json: { file: string; label: string; score: number }[]): Output => ({
  json,
  text: json.map(({ file, label, score }) => line(label, score.toFixed(2), file)).join('\n'),
});

export const classifyCommand = command('classify', 'label images', 'animals.npz photos/ --draw why/')
  .argument('<model.npz>', 'a classifier, or a mixture')
  .argument('<images...>', IMAGES)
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
