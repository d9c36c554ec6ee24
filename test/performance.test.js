// Speed as far as it can be counted: arithmetic, calls, bytes, allocations and libraries. Nothing here reads a clock.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { cluster, codebook, detectWith, learn, scoreWith, train } from 'sparse-frame';
import { FilterBank } from 'sparse-frame/kernels';
import { counted } from '../scripts/bench/work.js';
import { blank, clutter, quick, scribbles } from './support/images.js';
import { main, SMALL, workspace } from './support/workspace.js';

const cpu = { backend: 'cpu' };
const images = (count, side = 40) => scribbles(1, count, { width: side, height: side });
const learning = (count, side, more) => {
  const own = images(count, side);
  return learn(own, { ...quick, size: { width: side, height: side }, wavelets: 30, iterations: 4, ...more });
};
const model = await learning(4, 40);
const named = ({ calls }, name) => calls.filter((call) => call.name === name).length;
// What is made once in a process is left out of the counts.
await model.detect([clutter(1)], cpu);

for (const [title, work] of Object.entries({
  'learning, in images': (big) => learning(big ? 100 : 10, 40),
  'learning, in pixels': (big) => learning(4, big ? 316 : 100),
  'learning, in chains': (big) => learning(4, 40, { chains: big ? 10240 : 1024 }),
  'a dense fit, in chains': (big) =>
    learning(2, 20, { dense: true, wavelets: undefined, chains: big ? 20 : 2 }),
  'sampling, in chains': (big) => model.sample({ ...cpu, count: big ? 1000 : 100 }),
  'scoring, in images': (big) => model.score(images(big ? 100 : 10), cpu),
  'detection, in pixels': (big) => model.detect([clutter(2, big ? 1200 : 120, 80)], cpu),
  'training, in images': (big) =>
    train({ a: images(big ? 50 : 5), b: scribbles(2, big ? 50 : 5) }, { ...cpu, templates: 40 }),
})) {
  test.serial(`ten times the size costs at most twelve times the work: ${title}`, async (t) => {
    const [little, much] = [await counted(() => work(false)), await counted(() => work(true))];
    t.true(much.flops > little.flops);
    for (const count of ['flops', 'bytes', 'allocated'])
      t.true(much[count] <= 12 * little[count], `${count}: ${little[count]}, then ${much[count]}`);
  });
}

test.serial('the pursuit surveys far less than once a step, and keeps no maps of responses', async (t) => {
  const work = await counted(() => learning(12, 64, { wavelets: 200, published: true }));
  t.true(named(work, 'survey') <= 200 / 5, `${named(work, 'survey')} surveys`);
  t.true(named(work, 'sweep') <= 200 / 2, `${named(work, 'sweep')} sweeps`);
  // The images, and their features for recognition, at 25x25 cells of 48, with the sums of those.
  t.true(work.allocated <= 4 * (12 * 64 * 64 + 14 * 25 * 25 * 48), `${work.allocated} bytes`);
});

test.serial('a kernel on arrays that it is given is one call, and allocates nothing', async (t) => {
  const bank = await FilterBank.create({ width: 20, height: 20, scales: [0.5], ...cpu });
  const [x, p, maps] = [400, 400, 32 * 400].map((length) => new Float32Array(length));
  for (const call of [
    () => bank.respond(x, maps),
    () => bank.superpose(maps, x),
    () => bank.leapfrog(x, p, maps),
  ])
    t.is((await counted(call)).calls.length, 1);
});

test.serial('many models share the filtering of a scene, and a score factors nothing', async (t) => {
  const search = (models) => counted(() => detectWith(models, [blank(100, 80)], cpu));
  const [one, three] = [await search([model]), await search([model, model, model])];
  t.is(named(three, 'extract'), named(one, 'extract'));
  t.true(named(one, 'extract') > 0);
  t.is(named(await counted(() => scoreWith([model, model], images(3), cpu)), 'createBasis'), 0);
});

test.serial('no call leaves a handle for the garbage collector', async (t) => {
  const few = images(4);
  const mask = { ...few[0], data: few[0].data.map((_, i) => Number(i < 200)) };
  for (const [name, call] of Object.entries({
    learn: () => learn(few, { ...quick, align: true, negatives: [clutter(4)] }),
    dense: async () => (await learn(few, { ...quick, wavelets: undefined, dense: true })).sample(cpu),
    sample: () => model.sample(cpu),
    encode: () => model.encode(few, cpu),
    detect: () => model.detect(few, cpu),
    restore: () => model.restore(few[0], mask, { ...cpu, count: 2 }),
    cluster: () => cluster(few, { ...quick, k: 2 }),
    codebook: () => codebook(few, { ...quick, k: 2 }),
    classify: async () => (await train({ a: few, b: scribbles(2, 4) }, cpu)).classify(few, cpu),
  })) {
    // The latest filter bank is kept for the next call.
    await call();
    t.is((await counted(call)).leaked, 0, name);
  }
});

test('a command loads only the libraries that it uses', async (t) => {
  const { path } = await workspace(t);
  const { dependencies } = JSON.parse(readFileSync('package.json'));
  const librariesOf = (line) => {
    const coverage = path(`coverage-${line.split(' ')[0]}`);
    execFileSync(process.execPath, [main, ...line.split(' ')], {
      cwd: path(),
      env: { ...process.env, NODE_V8_COVERAGE: coverage },
    });
    const text = readdirSync(coverage)
      .map((name) => readFileSync(join(coverage, name), 'utf8'))
      .join();
    return Object.keys(dependencies)
      .filter((name) => text.includes(`node_modules/${name}/`))
      .join(' ');
  };
  t.is(librariesOf('--help'), 'commander');
  t.is(librariesOf('doctor'), 'commander zod');
  t.is(librariesOf('filter rings -o r.npy'), 'commander npyjs p-map sharp zod');
  t.is(librariesOf('sample model.npz -o s.npy'), 'commander d3-random npyjs p-map yauzl zod');
  t.is(
    librariesOf(`learn rings -o m.npz ${SMALL}`),
    'commander d3-random ml-matrix npyjs p-map sharp yazl zod',
  );
  t.is(librariesOf('detect model.npz rings'), 'commander d3-random npyjs p-map sharp yauzl zod');
});
