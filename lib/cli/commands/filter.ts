import { formatOf } from '../../files/files.js';
import type { FilterOptions } from '../../index.js';
import { action } from '../context.js';
import { command, IMAGES, size, withDictionary } from '../flags.js';

export const filterCommand = withDictionary(
  command('filter', 'write the filter responses of images', 'cats/ --scales 0.7,1 -o responses.npy'),
)
  .argument('<images...>', IMAGES)
  .requiredOption('-o, --output <file.npy>', 'count x channels x height x width')
  .option('--size <WxH>', 'resize the images first', size)
  .option('--no-normalize', 'always so: the pixels are taken as they are')
  .action(
    action<FilterOptions & { output: string }>(async ({ args, flags, options, prepare }) => {
      const { filterImages } = await import('../../images/models/filter.js');
      const { writeArray } = await import('../../images/io/write-images.js');
      formatOf(flags.output, ['.npy']);
      const images = await prepare({ images: args, outputs: [flags.output] });
      const { data, ...json } = await filterImages(images, {
        scales: flags.scales,
        dog: flags.dog,
        size: flags.size,
        ...options,
      });
      await writeArray({ data, shape: json.shape }, flags.output);
      return {
        json,
        text: `Filtered in ${json.seconds.toFixed(2)} s.\nWrote ${flags.output} (${json.shape.join(' x ')})`,
      };
    }),
  );
