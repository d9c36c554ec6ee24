import { percent } from '../../core/text.js';
import type { TrainOptions } from '../../index.js';
import { action } from '../context.js';
import { command, number, SCENE_SIZE, size } from '../flags.js';

export const trainCommand = command('train', 'learn a classifier', 'animals/ -o animals.npz')
  .argument('<folder>', 'it holds one folder of images for each class')
  .requiredOption('-o, --output <model.npz>', 'where the model goes')
  .option('--templates <n>', 'parts in the codebook (default: 1536, or fewer for few images)', number)
  .option('--size <WxH>', SCENE_SIZE, size)
  .action(
    action<TrainOptions & { output: string }>(
      async ({ args, flags: { output, ...flags }, options, prepare }) => {
        const { openClasses } = await import('../../images/io/read-images.js');
        const { train } = await import('../../images/models/recognisers/train.js');
        const classes = await openClasses(args[0], { onWarning: options.onWarning });
        await prepare({
          inputs: Object.values(classes).flatMap((images) => images.map(({ name }) => name)),
          outputs: [output],
        });
        const model = await train(classes, { ...flags, ...options });
        await model.save(output);
        const json = model.describe();
        const lines = [
          `Learned ${json.labels.length} classes from ${json.images} images, with ${json.templates} templates.`,
          ...(json.validationAccuracy === null
            ? []
            : [`With each left out in turn, ${percent(json.validationAccuracy)} were right.`]),
          `Wrote ${output}`,
        ];
        return { json, text: lines.join('\n') };
      },
    ),
  );
