// What ten times the input costs, what starting costs, and what a thousand calls leave behind.
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { SCALES } from './features.js';
import { writeMadeUp } from './fields.js';
import { writeInput } from './inputs.js';
import { duration, fastest, main, memory, ratio, runCommand, runNode } from './measure.js';

/** @param {import('./measure.js').Setup} setup */
export async function* growth(setup) {
  const [model, backend] = [join(setup.scratch, 'growth.npz'), ['--backend', setup.backend]];
  /** @param {number} count @param {number} side @param {string[]} flags */
  const learn = async (count, side, ...flags) => {
    const { images } = await writeInput({ count, side, wavelets: 300 }, setup);
    return [
      'learn',
      images,
      '--size',
      `${side}x${side}`,
      '--wavelets',
      '300',
      '-o',
      model,
      ...flags,
      ...backend,
    ];
  };
  /** @param {string} command @param {number} count @param {number} side */
  const use = async (command, count, side) => [
    command,
    model,
    (await writeInput({ count, side, wavelets: 300 }, setup)).images,
    ...backend,
  ];
  /** @param {number} side @param {number} steps */
  const fill = async (side, steps) => {
    await writeMadeUp(join(setup.scratch, 'field.nc'), side, steps);
    return ['fill', join(setup.scratch, 'field.nc'), '-o', join(setup.scratch, 'filled.nc')];
  };
  /** @type {[string, (big: boolean) => Promise<string[]> | string[]][]} */
  const cases = [
    ['`learn`: 6 images of 161², then 509²', (big) => learn(6, big ? 509 : 161)],
    ['`learn`: 100 images of 45², then 1,000', (big) => learn(big ? 1000 : 100, 45)],
    [
      '`learn`: 200 chains, then 2,000',
      (big) =>
        learn(6, 161, '--scales', SCALES.join(), '--iterations', '20', '--chains', big ? '2000' : '200'),
    ],
    [
      '`sample`: 100 chains, then 1,000',
      (big) => [
        'sample',
        model,
        '-n',
        big ? '1000' : '100',
        '-o',
        join(setup.scratch, 'out.npy'),
        ...backend,
      ],
    ],
    ['`detect`: a scene of 633², then 2,001²', (big) => use('detect', 1, big ? 2001 : 633)],
    [
      '`train`: 100 images of 45², then 1,000',
      async (big) => {
        const { folder } = await writeInput({ count: big ? 1000 : 100, side: 45, wavelets: 300 }, setup);
        return ['train', join(folder, 'classes'), '-o', join(setup.scratch, 'out.npz'), ...backend];
      },
    ],
    ['`fill`: 100 steps of 47², then 1,000', (big) => fill(47, big ? 1000 : 100)],
    ['`fill`: 100 steps of 47², then of 149²', (big) => fill(big ? 149 : 47, 100)],
  ];
  yield ['Work', 'Time', 'Grows by', 'Memory', 'Grows by'];
  for (const [work, wordsOf] of cases) {
    const costs = [];
    for (const big of [false, true]) {
      const words = await wordsOf(big);
      const { seconds, megabytes, json } = runCommand(words);
      // A command's own time leaves out start-up, which would flatter the ratio.
      const own =
        typeof json.seconds === 'object' ? Object.values(json.seconds).reduce((a, b) => a + b) : json.seconds;
      costs.push({ seconds: own ?? seconds, megabytes });
    }
    const [little, much] = costs;
    yield [
      work,
      duration(little.seconds),
      ratio(much.seconds, little.seconds),
      memory(little.megabytes),
      ratio(much.megabytes, little.megabytes),
    ];
  }
}

/** @param {import('./measure.js').Setup} setup */
export async function* overheads(setup) {
  yield ['Work', 'Cost'];
  for (const [work, args] of Object.entries({
    'Bare Node': ['-e', ''],
    '`sparse-frame --help`': [main, '--help'],
  }))
    yield [work, duration((await fastest(() => runNode(args), 10)).seconds)];
  if (setup.data) {
    const cars = join(setup.data, 'images/cars/pos');
    const { seconds, megabytes } = runCommand([
      'learn',
      cars,
      '-o',
      join(setup.scratch, 'out.npz'),
      '--backend',
      setup.backend,
    ]);
    yield ['`learn`, the 550 cars', `${duration(seconds)}, ${memory(megabytes)}`];
  }
  const { text } = runNode([
    '--expose-gc',
    fileURLToPath(new URL('repeat.js', import.meta.url)),
    setup.backend,
  ]);
  for (const [name, sizes] of Object.entries(JSON.parse(text)))
    yield [`Memory after 200, 600 and 1,000 calls of \`${name}\``, sizes.map(memory).join(', ')];
}
