// What the machine does to a run: a GPU that is lost or lacks a feature, too little memory, and a signal at the start.
import { emulated, readPanel, setPanel } from '../support/panel.js';
import { readFile } from 'node:fs/promises';
import ava from 'ava';
import { doctor } from 'sparse-frame';
import { jobsFolder, stallingAfter, until, untilStalled } from '../support/jobs.js';
import { program as server, queueFolder } from '../support/queue.js';

const test = emulated ? ava.serial : ava.serial.skip;
const withServer = server ? test : ava.serial.skip;
const TINY = '--size 8x8 --scales 0.3 --wavelets 2 --iterations 2 --leapfrog-steps 1 --no-report';
const COMMAND = `batch jobs -o out ${TINY} --backend cuda --threads 2 --json`;

ava.afterEach.always(() => {
  for (const name of ['lostDevices', 'noPools', 'startMs', 'memoryLimit']) setPanel(name, 0);
});

const modelsIn = (path, folder, names) =>
  Promise.all(names.map((name) => readFile(path(folder, `${name}.npz`))));

test("a lost GPU's jobs go to the other, and with none left the run stops and loses nothing", async (t) => {
  const { path, names, start, models, results, allowModels } = await jobsFolder(t, 12);
  // Four jobs are in hand at most. So the first GPU is lost before the fifth starts, and the other before the eleventh.
  const { output, ended } = start(`${COMMAND} --concurrency 2`, { node: stallingAfter(0) });
  await untilStalled({ output }, 4);
  setPanel('lostDevices', 0b01);
  await allowModels(6);
  await until(() =>
    /warning: GPU 0 was lost \(.*illegal memory access.*go to the others/.test(output.stderr),
  );
  await until(async () => (await models()).length === 6);
  setPanel('lostDevices', 0b11);
  await allowModels();
  t.like(await ended, { status: 1 });
  t.regex(output.stderr, /error: GPU 1 was lost .* no other is left/);
  t.deepEqual([...new Set((await results()).map(({ status }) => status))].sort(), ['done', 'waiting']);

  setPanel('lostDevices', 0);
  t.like(await start(COMMAND).ended, { status: 0 });
  // Without memory pools, too, the models are the same.
  setPanel('noPools', 1);
  t.like(await start(COMMAND.replace('-o out', '-o again')).ended, { status: 0 });
  t.deepEqual(await modelsIn(path, 'out', names), await modelsIn(path, 'again', names));
});

withServer('a worker that loses its GPU exits, and spends no attempt', async (t) => {
  const { start, address, withQueue } = await queueFolder(t, 2);
  const { output, ended } = start(`worker --backend cuda --devices 0 --threads 1 --queue ${address}`);
  await until(() => /Waiting/.test(output.stderr));
  setPanel('lostDevices', 0b01);
  start(`batch jobs -o out ${TINY} --queue ${address}`);
  t.like(await ended, { status: 1 });
  t.regex(output.stderr, /error: GPU 0 was lost/);
  const waiting = await withQueue((queue) => queue.getWaiting());
  t.deepEqual(
    waiting.map(({ attemptsMade }) => attemptsMade),
    [0, 0],
  );
});

test('Ctrl-C while the context is made ends the process cleanly', async (t) => {
  const { start } = await jobsFolder(t, 1);
  setPanel('startMs', 1500);
  const { child, ended } = start('learn jobs/job00 -o m.npz --backend cuda');
  await until(() => readPanel().startMs < 0);
  child.kill('SIGINT');
  t.like(await ended, { status: 130, stderr: '' });
});

ava.serial('doctor gives the rate of each back end that it may use', async (t) => {
  const { backends } = await doctor({ speed: true, backend: 'cpu', threads: 1 });
  t.true(backends[0].templatesPerSecond > 0);
  t.is(backends[1].templatesPerSecond, undefined);
});
