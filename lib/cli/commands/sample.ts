import { mean } from '../../core/arrays.js';
import { stopwatch } from '../../core/tasks.js';
import { percent } from '../../core/text.js';
import { formatOf, namesFolder } from '../../files/files.js';
import { layOut } from '../../images/render/sheet.js';
import { action } from '../context.js';
import { command, number } from '../flags.js';

export const sampleCommand = command('sample', 'draw new images from a model', 'cat.npz -n 16 -o cats.png')
  .argument('<model.npz>')
  .requiredOption(
    '-o, --output <path>',
    '.png: a sheet without the white noise; DIR/: a .png for each; .npy: the exact samples',
  )
  .option('-n, --count <n>', 'how many', number, 16)
  .option('--no-warp', "leave the samples in the template's frame")
  .action(
    action<{ output: string; count: number; warp: boolean }>(
      async ({ args, flags: { output, count, warp }, options, prepare }) => {
        const { loadModel } = await import('../../load.js');
        const { writeImages } = await import('../../images/io/write-images.js');
        const format = namesFolder(output) ? 'folder' : formatOf(output, ['.png', '.npy']);
        const pictures = format !== '.npy';
        await prepare({ inputs: args, outputs: format === 'folder' ? [] : [output] });
        const model = await loadModel(args[0]);
        // A sheet that would be too large is refused before its samples are drawn.
        if (format === '.png' && Number.isInteger(count) && count > 0 && 'weights' in model)
          layOut(count, model.settings.size);
        const lap = stopwatch();
        const samples = await model.sample({ count, pictures, warp, ...options });
        const json = { count, seconds: lap(), acceptance: mean(samples.map(({ acceptance }) => acceptance)) };
        await writeImages(samples, output);
        const text = `Drew ${count} samples in ${json.seconds.toFixed(2)} s (acceptance ${percent(json.acceptance)}).\nWrote ${output}`;
        return { json, text };
      },
    ),
  );
