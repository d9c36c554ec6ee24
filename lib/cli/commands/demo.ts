import { action } from '../context.js';
import { command } from '../flags.js';
import { learned } from './learn.js';

export const demo = command(
  'demo',
  'learn from the bundled images and draw samples; fill the bundled sea temperatures',
  '-o demo',
)
  .option('-o, --output <folder>', 'where the files go', 'demo')
  .action(
    action<{ output: string }>(async ({ api, flags: { output }, options }) =>
      learned(
        await api.demo(output, options),
        `model.npz, training.png, sketch.png, samples.png, sst.nc and sst.html in ${output}`,
      ),
    ),
  );
