import { formatOf } from '../../files/files.js';
import { sizeText, type Size } from '../../images/image.js';
import { action, printable } from '../context.js';
import { command } from '../flags.js';

function show(value: Size | (number | string)[] | number | string | boolean | null): string {
  if (Array.isArray(value)) return printable(value.join(',')) || 'none';
  if (typeof value === 'object' && value) return sizeText(value);
  if (typeof value === 'string') return printable(value);
  return String(typeof value === 'number' && !Number.isInteger(value) ? Number(value.toPrecision(6)) : value);
}

export const inspectCommand = command('inspect', 'describe a model', 'cat.npz --sketch sketch.png')
  .argument('<model.npz>')
  .option('--sketch <file.png>', 'draw the wavelets')
  .option('--arrays <file.npz>', 'write the wavelets as images, with their weights and observed responses')
  .action(
    action<{ sketch?: string; arrays?: string }>(async ({ args, flags: { sketch, arrays }, prepare }) => {
      const { loadModel } = await import('../../load.js');
      if (sketch !== undefined) formatOf(sketch, ['.png']);
      await prepare({ inputs: args, outputs: [sketch, arrays] });
      const model = await loadModel(args[0]);
      if (arrays !== undefined) await model.saveArrays(arrays);
      if (sketch !== undefined) await model.saveSketch(sketch);
      const json = model.describe();
      const lines = Object.entries(json).map(([name, value]) => `${name.padEnd(22)}${show(value as Size)}`);
      return { json, text: lines.join('\n') };
    }),
  );
