import { percent } from '../../core/text.js';
import { formatOf } from '../../files/files.js';
import { action, printable } from '../context.js';
import { command, IMAGES } from '../flags.js';

export const encodeCommand = command(
  'encode',
  "rebuild images from a model's wavelets",
  'cat.npz cats/ -o rebuilt.png',
)
  .argument('<model.npz>')
  .argument('<images...>', IMAGES)
  .requiredOption(
    '-o, --output <file>',
    '.png: image, rebuilt and residual; .npy: rebuilt; .npz: also residual and coefficients',
  )
  .action(
    action<{ output: string }>(async ({ args: [path, ...paths], flags: { output }, options, prepare }) => {
      const { loadModel } = await import('../../load.js');
      const { writeEncodings } = await import('../../images/models/encoding.js');
      formatOf(output, ['.png', '.npy', '.npz']);
      const model = await loadModel(path);
      const encodings = await model.encode(
        await prepare({ images: paths, inputs: [path], outputs: [output] }),
        options,
      );
      await writeEncodings(encodings, output);
      const json = encodings.map(({ name, explained }) => ({ file: name, explained }));
      return {
        json,
        text: json.map(({ file, explained }) => `${percent(explained)}\t${printable(file)}`).join('\n'),
      };
    }),
  );
