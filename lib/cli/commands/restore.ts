import { UsageError } from '../../core/errors.js';
import { formatOf } from '../../files/files.js';
import type { ImageSource, RestoreOptions } from '../../index.js';
import { action } from '../context.js';
import { command, number } from '../flags.js';

export const restoreCommand = command(
  'restore',
  'fill the hidden pixels of an image',
  'cat.npz torn.png --mask tear.png -o mended.png',
)
  .argument('<model.npz>')
  .argument('<image>', 'it should frame the pattern as the training images did')
  .requiredOption('--mask <image>', 'white where pixels are to be filled')
  .requiredOption('-o, --output <file>', '.png or .npy: the mean; .npz: mean, spread and samples')
  .option('--spread <file>', ".png or .npy: each pixel's standard deviation")
  .option('-n, --count <n>', 'conditional samples (default: 32)', number)
  .action(
    action<RestoreOptions & { mask: string; output: string; spread?: string }>(
      async ({ args, flags: { mask, output, spread, ...flags }, options, prepare }) => {
        const { loadModel } = await import('../../load.js');
        const { writeRestoration } = await import('../../images/models/restore.js');
        const { writeImages } = await import('../../images/io/write-images.js');
        formatOf(output, ['.png', '.npy', '.npz']);
        if (spread !== undefined) formatOf(spread, ['.png', '.npy']);
        const one = async (path: string): Promise<ImageSource> => {
          const images = await prepare({ images: [path], inputs: args, outputs: [output, spread] });
          if (images.length > 1) throw new UsageError(`${path} holds ${images.length} images. Name one.`);
          return images[0];
        };
        const model = await loadModel(args[0]);
        const restored = await model.restore(await one(args[1]), await one(mask), { ...flags, ...options });
        await writeRestoration(restored, output);
        if (spread !== undefined) await writeImages([restored.spread], spread);
        return {
          json: { file: restored.mean.name, samples: restored.samples.length },
          text: `Wrote ${output}`,
        };
      },
    ),
  );
