// Classification, detection and clustering through the command line, beside the HOG baselines.
import { writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { mean } from '../../dist/core/arrays.js';
import { percent } from '../../dist/core/text.js';
import { within } from './inputs.js';
import { duration, memory, runCommand, runPeer } from './measure.js';

const TASKS = [
  'cat wolf',
  'bear cow deer',
  'lion tiger panda monkey',
  'chicken duck eagle pigeon',
  'human mouse pig rabbit sheep',
];

/** @param {string} file */
const classOf = (file) => basename(dirname(file));

/** @param {{ file: string, cluster: number }[]} assignments */
function purityOf(assignments) {
  const majorities = [...new Set(assignments.map(({ cluster }) => cluster))].map((cluster) => {
    const classes = assignments.filter((own) => own.cluster === cluster).map(({ file }) => classOf(file));
    return Math.max(...classes.map((name) => classes.filter((other) => other === name).length));
  });
  return majorities.reduce((a, b) => a + b) / assignments.length;
}

/** @param {string} data @param {import('./measure.js').Setup} setup @returns {Generator<string[]>} */
export function* recognition(data, setup) {
  const { scratch, backend } = setup;
  const run = (/** @type {string[]} */ ...args) => runCommand([...args, '--backend', backend]);
  const peer = (/** @type {string[]} */ ...args) => runPeer(setup, 'vision', ...args) ?? {};
  const cost = (/** @type {ReturnType<typeof run>} */ { seconds, megabytes }) =>
    `${duration(seconds)}, ${memory(megabytes)}`;
  const [train, test, cars] = ['animal-faces/train', 'animal-faces/test', 'cars'].map((name) =>
    join(data, 'images', name),
  );
  const model = join(scratch, 'model.npz');
  yield ['Work', 'Result', 'Cost', 'HOG', 'Its time'];

  const trained = run('train', train, '-o', model);
  const labelled = run('classify', model, ...within(test));
  /** @type {{ file: string, label: string }[]} */
  const labels = labelled.json;
  const hog = peer('classify', train, test);
  yield ['`train`, 1,186 animal faces', '', cost(trained), '', ''];
  const right = mean(labels.map(({ file, label }) => Number(classOf(file) === label)));
  yield [
    '`classify`, 1,188 others',
    `${percent(right)} right`,
    cost(labelled),
    percent(hog.accuracy),
    duration(hog.seconds),
  ];

  const learned = run('learn', join(cars, 'pos'), '--align', '--negatives', join(cars, 'neg'), '-o', model);
  const found = run('detect', model, join(cars, 'test'));
  writeFileSync(join(scratch, 'cars.json'), JSON.stringify(found.json));
  const [ours, theirs] = [peer('score-cars', cars, join(scratch, 'cars.json')), peer('detect', cars)];
  yield ['`learn --align --negatives`, 550 cars', '', cost(learned), '', ''];
  yield [
    '`detect`, 170 scenes',
    `${percent(ours.recall)} recall at equal error`,
    cost(found),
    percent(theirs.recall),
    duration(theirs.seconds),
  ];

  /** @type {number[][]} */
  const purities = [];
  for (const names of TASKS.map((task) => task.split(' '))) {
    const folders = names.map((name) => join(train, name));
    const files = folders.flatMap((folder) => within(folder).slice(0, 30));
    const clustered = run('cluster', ...files, '-k', `${names.length}`, '-o', model);
    const { purity, seconds } = peer('cluster', ...folders);
    purities.push([purityOf(clustered.json), purity]);
    yield [
      `\`cluster\`: ${names.join(', ')}`,
      `purity ${purityOf(clustered.json).toFixed(2)}`,
      cost(clustered),
      purity.toFixed(2),
      duration(seconds),
    ];
  }
  const [own, other] = [0, 1].map((side) => mean(purities.map((pair) => pair[side])).toFixed(2));
  yield ['`cluster`, mean', `purity ${own}`, '', other, ''];
}
