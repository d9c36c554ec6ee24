// Classification, detection, checks and clustering through the command line, beside the baselines. BASELINE may
// name a built checkout of an earlier commit, which is then timed too.
import { join } from 'node:path';
import { mean } from '../../dist/core/arrays.js';
import { percent } from '../../dist/core/text.js';
import { readImages } from '../../dist/index.js';
import { carRecall, classOf, CLUSTER_TASKS, defectFigures, purityOf } from '../../test/support/figures.js';
import { within } from './inputs.js';
import { duration, memory, ratio, runCommand, runNode, runPeer } from './measure.js';

/**
 * @typedef {import('./measure.js').Setup} Setup
 * @typedef {{ file: string, detections: unknown[] }[]} Found
 */

/** @param {Setup} setup @param {string[]} args */
const run = ({ backend }, ...args) => runCommand([...args, '--backend', backend]);

/** @param {Setup} setup @param {string[]} args */
function runEarlier({ backend }, ...args) {
  const { BASELINE } = process.env;
  if (!BASELINE) return undefined;
  const { text, seconds } = runNode([
    join(BASELINE, 'dist/cli/main.js'),
    ...args,
    '--backend',
    backend,
    '--json',
  ]);
  return { seconds, json: JSON.parse(text) };
}

/** @param {{ seconds: number, megabytes: number }} cost */
const costOf = ({ seconds, megabytes }) => `${duration(seconds)}, ${memory(megabytes)}`;

/** A baseline's name, result and time, and how many times ours that is. @param {string} text @param {number | undefined} seconds @param {number} ours */
const beside = (text, seconds, ours) =>
  seconds ? [text, duration(seconds), ratio(seconds, ours)] : ['', '', ''];

/** @param {string} images @param {Setup} setup */
function* classifying(images, setup) {
  const [train, test] = ['train', 'test'].map((name) => join(images, 'animal-faces', name));
  const model = join(setup.scratch, 'model.npz');
  const trained = run(setup, 'train', train, '-o', model);
  const labelled = run(setup, 'classify', model, ...within(test));
  /** @type {{ file: string, label: string, known: boolean }[]} */
  const labels = labelled.json;
  const right = percent(mean(labels.map(({ file, label }) => Number(classOf(file) === label))));
  const known = percent(mean(labels.map((own) => Number(own.known))));
  const [network, hog] = /** @type {const} */ (['network', 'vision']).map(
    (peer) => runPeer(setup, peer, 'classify', train, test) ?? {},
  );
  const both = trained.seconds + labelled.seconds;
  yield [
    '`train`, 1,186 animal faces',
    '',
    costOf(trained),
    ...beside(`Network, with classifying: ${percent(network.accuracy)}`, network.seconds, both),
  ];
  yield [
    '`classify`, 1,188 others',
    `${right} right, ${known} known`,
    costOf(labelled),
    ...beside(`HOG, with training: ${percent(hog.accuracy)}`, hog.seconds, both),
  ];
}

/** @param {string} images @param {Setup} setup */
async function* findingCars(images, setup) {
  const cars = join(images, 'cars');
  const model = join(setup.scratch, 'model.npz');
  const learned = run(
    setup,
    'learn',
    join(cars, 'pos'),
    '--align',
    '--negatives',
    join(cars, 'neg'),
    '-o',
    model,
  );
  yield ['`learn --align --negatives`, 550 cars', '', costOf(learned), '', '', ''];
  const found = run(setup, 'detect', model, join(cars, 'test'));
  const hog = runPeer(setup, 'vision', 'detect', cars) ?? {};
  const recall = `${percent(await carRecall(cars, found.json))} recall at equal error`;
  yield [
    '`detect`, 170 scenes',
    recall,
    costOf(found),
    ...beside(`HOG: ${percent(hog.recall)}`, hog.seconds, found.seconds),
  ];
}

/** @param {string} images @param {Setup} setup */
function* findingFromOne(images, setup) {
  const at = (/** @type {string} */ name) => join(images, name);
  const anyAngle = ['--angles', '-180:180'];
  const signs = [at('stop-signs/scenes'), '--object-size', '60:320'];
  /** @type {Record<string, [example: string, ...scenes: string[]]>} */
  const cases = {
    '36 LEDs': ['parts/led.png', at('parts/leds-36.jpg')],
    '36 LEDs, at any angle': ['parts/led.png', at('parts/leds-36.jpg'), ...anyAngle],
    '3 and 4 circlips, at any angle': [
      'parts/clip.png',
      at('parts/clips-3.png'),
      at('parts/clips-4.png'),
      ...anyAngle,
    ],
    '63 scenes with a stop sign': ['stop-signs/example.jpg', ...signs],
    '63 scenes with a stop sign, at any angle': ['stop-signs/example.jpg', ...signs, ...anyAngle],
    '60 scenes with none': [
      'stop-signs/example.jpg',
      ...within(at('cars/test')).slice(0, 60),
      ...signs.slice(1),
    ],
  };
  const counted = (/** @type {Found} */ found) =>
    found.length > 2
      ? `found in ${found.filter(({ detections }) => detections.length > 0).length}`
      : found.map(({ detections }) => detections.length).join(' and ');
  const [model, older] = ['model.npz', 'older.npz'].map((name) => join(setup.scratch, name));
  for (const [name, [example, ...scenes]] of Object.entries(cases)) {
    run(setup, 'learn', at(example), '-o', model);
    runEarlier(setup, 'learn', at(example), '-o', older);
    const found = run(setup, 'detect', model, ...scenes);
    const earlier = runEarlier(setup, 'detect', older, ...scenes);
    yield [
      `\`detect\` from one example: ${name}`,
      counted(found.json),
      costOf(found),
      ...beside(`Earlier: ${counted(earlier?.json ?? [])}`, earlier?.seconds, found.seconds),
    ];
  }
}

/** @param {string} images @param {Setup} setup */
async function* checking(images, setup) {
  const [model, maps] = ['model.npz', 'maps.npy'].map((name) => join(setup.scratch, name));
  const areas = (/** @type {Record<string, number>} */ { image = NaN, pixel = NaN }) =>
    `${image.toFixed(3)} for images, ${pixel.toFixed(3)} for pixels`;
  for (const name of ['bottles', 'tiles']) {
    const folder = join(images, 'defects', name);
    yield [
      `\`learn --checks\`, 30 ${name}`,
      '',
      costOf(run(setup, 'learn', join(folder, 'good'), '--checks', '-o', model)),
      '',
      '',
      '',
    ];
    const checked = run(setup, 'check', model, join(folder, 'test'), '--maps', maps);
    const figures = await defectFigures(
      folder,
      checked.json,
      (await readImages(maps)).map(({ data }) => data),
    );
    const network = runPeer(setup, 'network', 'defects', folder) ?? {};
    yield [
      `\`check\`, ${checked.json.length} others`,
      `${areas(figures)}; ${percent(figures.passed)} of the good pass`,
      costOf(checked),
      ...beside(`Network: ${areas(network)}`, network.seconds, checked.seconds),
    ];
  }
}

/** @param {string} images @param {Setup} setup */
function* clustering(images, setup) {
  const tasks = CLUSTER_TASKS.map((names) => {
    const folders = names.map((name) => join(images, 'animal-faces/train', name));
    const args = [
      'cluster',
      ...folders.flatMap((folder) => within(folder).slice(0, 30)),
      '-k',
      `${names.length}`,
    ];
    return {
      ours: run(setup, ...args),
      earlier: runEarlier(setup, ...args, '-o', join(setup.scratch, 'older.npz')),
      hog: runPeer(setup, 'vision', 'cluster', ...folders) ?? {},
    };
  });
  const purity = (/** @type {number[]} */ all) => `purity ${mean(all).toFixed(2)}`;
  const seconds = mean(tasks.map(({ ours }) => ours.seconds));
  const cost = costOf({ seconds, megabytes: Math.max(...tasks.map(({ ours }) => ours.megabytes)) });
  const hog = purity(tasks.map((task) => task.hog.purity));
  yield [
    '`cluster`, the mean of five tasks',
    purity(tasks.map(({ ours }) => purityOf(ours.json))),
    cost,
    ...beside(`HOG: ${hog}`, mean(tasks.map((task) => task.hog.seconds)), seconds),
  ];
  const earlier = tasks.flatMap((task) => task.earlier ?? []);
  if (earlier.length > 0)
    yield [
      '',
      '',
      '',
      ...beside(
        `Earlier: ${purity(earlier.map(({ json }) => purityOf(json)))}`,
        mean(earlier.map((own) => own.seconds)),
        seconds,
      ),
    ];
}

/** @param {string} data @param {Setup} setup @returns {AsyncGenerator<string[]>} */
export async function* recognition(data, setup) {
  yield ['Work', 'Result', 'Cost', 'Beside', 'Its time', 'Its time over ours'];
  for (const part of [classifying, findingCars, findingFromOne, checking, clustering])
    yield* part(join(data, 'images'), setup);
}
