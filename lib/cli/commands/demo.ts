import { action } from '../context.js';
import { command } from '../flags.js';
import { learned } from './learn.js';

export const demoCommand = command(
  'demo',
  'learn from the bundled images and draw samples; fill the bundled sea temperatures',
  '-o demo',
)
  .option('-o, --output <folder>', 'where the files go', 'demo')
  .action(
    action<{ output: string }>(async ({ flags: { output }, options }) => {
      const { demo } = await import('../../demo.js');
      const written = `model.npz, training.png, sketch.png, samples.png, published.png, sst.nc and sst.html in ${output}`;
      return learned(await demo(output, options), written);
    }),
  );
