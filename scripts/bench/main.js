// npm run bench -- --data DIR --peer frame_peer.py --python PYTHON [--backend cuda] [--only tigers,quality]
import { mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parseArgs } from 'node:util';
import { batches } from './batch.js';
import { duration, markdown } from './measure.js';
import { classes } from './quality.js';
import { recognition } from './recognition.js';
import { kernels, learning, resized } from './speed.js';
import { poses, restoring } from './templates.js';

const text = /** @type {const} */ ({ type: 'string' });
const { values: flags } = parseArgs({
  options: { data: text, peer: text, python: text, backend: text, only: text, 'peer-device': text },
});
const {
  data,
  peer: script,
  python = 'python3',
  only = 'tigers,small,large,quality,recognition,poses,restore,batch',
} = flags;
if (!data || !script) {
  console.error(
    'usage: npm run bench -- --data DIR --peer frame_peer.py [--python PYTHON] [--backend cuda] [--only PARTS]',
  );
  process.exit(2);
}
const backend = flags.backend === 'cuda' ? 'cuda' : 'cpu';
const scratch = join('build', 'bench');
mkdirSync(scratch, { recursive: true });

const train = join(data, 'images/animal-faces/train');
/** @type {Record<string, import('./speed.js').Input>} */
const inputs = {
  tigers: { folder: join(train, 'tiger'), side: 100, images: 12, wavelets: 300, pixelHmc: true },
  small: { folder: join(train, 'panda'), side: 47, images: 3, wavelets: 40, pixelHmc: true },
  large: { folder: join(train, 'wolf'), side: 211, images: 40, wavelets: 600, pixelHmc: false },
  // Small enough for the host runtime, to rehearse the GPU check.
  tiny: { folder: join(train, 'cow'), side: 25, images: 2, wavelets: 3, pixelHmc: false },
};

/** @type {Record<string, () => AsyncIterable<string[]> | Iterable<string[]>>} */
const tables = {
  recognition: () =>
    recognition({ data, scratch, backend, python, script: join(dirname(script), 'vision_peer.py') }),
  batch: () => batches(train, scratch, backend),
  poses: () => poses(data, backend),
  restore: () => restoring(data, backend),
};

for (const part of only.split(',')) {
  if (part in tables) {
    const table = [];
    for await (const row of tables[part]()) table.push(row);
    console.log(`${markdown(table)}\n`);
    continue;
  }
  if (part === 'quality') {
    const table = [
      ['Class', 'Images', 'Time', 'Explained', 'Moment error', 'Outscores the others', 'At worst'],
    ];
    const faces = ['cat', 'tiger', 'panda', 'human', 'deer', 'eagle'].map(
      (name) => `animal-faces/train/${name}`,
    );
    for (const names of [['aligned-faces/cat', 'aligned-faces/tiger', 'clocks', 'cars/pos'], faces]) {
      for await (const row of classes(data, names, backend, scratch)) table.push(row);
    }
    console.log(`Default options; samples are in ${scratch}\n\n${markdown(table)}\n`);
    continue;
  }
  const input = await resized(inputs[part], join(scratch, part));
  const table = [['Work', 'Time', 'Baseline', 'Ratio', 'Note']];
  for (const group of [learning, kernels]) {
    const setup = { backend, scratch, peer: { python, script, device: flags['peer-device'] ?? backend } };
    for await (const { work, seconds, peer, note = '' } of group(
      input,
      /** @type {import('./speed.js').Setup} */ (setup),
    )) {
      table.push([
        work,
        duration(seconds),
        peer ? duration(peer) : '',
        peer ? `${(peer / seconds).toFixed(1)}x` : '',
        note,
      ]);
    }
  }
  console.log(
    `${input.images} images of ${input.side}x${input.side}, ${input.wavelets} wavelets, ${backend}\n\n${markdown(table)}\n`,
  );
}
