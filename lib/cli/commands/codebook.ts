import type { CodebookOptions } from '../../index.js';
import { action } from '../context.js';
import { command, IMAGES, number, SCENE_SIZE, size, withTemplate } from '../flags.js';

export const codebookCommand = withTemplate(
  command(
    'codebook',
    'learn templates of the parts that recur in unaligned images',
    'photos/ -k 20 -o parts.npz',
  )
    .argument('<images...>', IMAGES)
    .requiredOption('-k <n>', 'the number of parts', number)
    .requiredOption('-o, --output <model.npz>', 'where the model goes')
    .option('--size <WxH>', SCENE_SIZE, size),
  '40',
).action(
  action<CodebookOptions & { output: string; boxes?: string }>(
    async ({ args, flags: { output, boxes, ...flags }, options, prepare }) => {
      const { codebook } = await import('../../images/models/recognisers/codebook.js');
      const model = await codebook(await prepare({ images: args, boxes, outputs: [output] }), {
        ...flags,
        ...options,
      });
      await model.save(output);
      const json = model.describe();
      return { json, text: `Learned ${json.templates} parts from ${json.images} images.\nWrote ${output}` };
    },
  ),
);
