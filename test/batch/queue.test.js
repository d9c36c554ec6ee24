import { mkdir, readdir, readFile, rm, symlink, truncate, writeFile } from 'node:fs/promises';
import { Store } from '../../dist/batch/store.js';
import { small } from '../support/images.js';
import { diskFullAfter, stallingAfter, until, untilStalled, writeJob } from '../support/jobs.js';
import { PASSWORD, queueFolder, test } from '../support/queue.js';

test('workers make the models that learn would, and no password is written', async (t) => {
  const { path, start, address, submit, worker, checkWhole } = await queueFolder(t, 6);
  const bare = address.replace(`:${PASSWORD}@`, '');
  const workers = [
    worker(),
    start(`worker --backend cpu --json --queue ${bare}`, { env: { SPARSE_FRAME_QUEUE_PASSWORD: PASSWORD } }),
  ];
  await until(() => workers.every(({ output }) => /Waiting/.test(output.stderr)));
  const first = await submit().ended;
  t.like(JSON.parse(first.stdout), { done: 6, skipped: 0, failed: [] });
  await checkWhole();

  await rm(path('out/job03.npz'));
  t.like(JSON.parse((await submit().ended).stdout), { done: 1, skipped: 5 });
  for (const { child } of workers) child.kill('SIGTERM');
  const ends = await Promise.all(workers.map(({ ended }) => ended));
  t.deepEqual(
    ends.map(({ status }) => status),
    [0, 0],
  );
  t.is(
    ends.reduce((total, { stdout }) => total + JSON.parse(stdout).done, 0),
    7,
  );
  const files = await Promise.all(
    ['results.jsonl', 'report.html'].map((name) => readFile(path('out', name), 'utf8')),
  );
  t.false(JSON.stringify([first, ends, files]).includes(PASSWORD));
});

test('a killed worker, and a killed batch, lose nothing', async (t) => {
  const { submit, worker, checkWhole } = await queueFolder(t, 6);
  // It has two jobs in hand at most, so the third starts only once one is done.
  const doomed = worker('', { node: stallingAfter(2) });
  const batch = submit();
  await untilStalled(doomed);
  for (const { child } of [doomed, batch]) child.kill('SIGKILL');
  await Promise.all([doomed.ended, batch.ended]);
  worker();
  const { done, skipped } = JSON.parse((await submit().ended).stdout);
  t.true(skipped > 0 && done > 0 && done + skipped === 6);
  await checkWhole();
});

test('a server that restarts and forgets loses nothing', async (t) => {
  const { server, serve, submit, worker, allowModels, checkWhole } = await queueFolder(t, 6);
  const busy = worker('', { node: stallingAfter(2) });
  const batch = submit();
  await untilStalled(busy);
  server.kill('SIGKILL');
  await until(() => /lost the queue server at 127.0.0.1/.test(batch.output.stderr));
  await serve();
  await allowModels();
  t.like(JSON.parse((await batch.ended).stdout), { done: 6, failed: [] });
  await checkWhole();
});

test("a worker's full disk stops the run, and a rerun finishes it", async (t) => {
  const { submit, worker, count, results, checkWhole } = await queueFolder(t, 3);
  const full = worker('', { node: diskFullAfter(0) });
  const { status, stderr } = await submit().ended;
  t.is(status, 1);
  t.regex(stderr, /error: cannot write .*: the disk is full/);
  t.true((await results()).every((result) => result.status === 'waiting'));
  t.is(await count('waiting', 'delayed'), 0);
  full.child.kill('SIGTERM');
  t.true(JSON.parse((await full.ended).stdout).failed <= 3);
  worker();
  t.like(await submit().ended, { status: 0 });
  await checkWhole();
});

test("a job's error keeps its code", async (t) => {
  const { path, submit, worker } = await queueFolder(t, 1);
  await truncate(path('jobs/job00/1.png'), 60);
  worker();
  t.like(JSON.parse((await submit().ended).stdout).failed, [{ name: 'job00', code: 'ERR_INPUT' }]);
});

test('a worker that was paused with a model in hand does not replace a newer one', async (t) => {
  const { submit, worker, allowModels, checkWhole } = await queueFolder(t, 2);
  const paused = worker('', { node: stallingAfter(0) });
  const older = submit('--seed 9');
  // With two in hand it takes no more, so the later run goes to the other worker.
  await untilStalled(paused, 2);
  worker();
  t.like(await submit().ended, { status: 0 });
  t.regex((await older.ended).stderr, /error: a later run has taken over/);
  await allowModels();
  await until(() => paused.output.stderr.match(/failed: job0.: a later run/g)?.length === 2);
  await checkWhole();
});

test('the jobs of a killed batch are withdrawn by the run that replaces it', async (t) => {
  const { submit, worker, count, checkWhole } = await queueFolder(t, 2);
  const killed = submit('--seed 9');
  await until(async () => (await count('waiting')) === 2);
  killed.child.kill('SIGKILL');
  const rerun = submit();
  await until(() => /no worker has come/.test(rerun.output.stderr));
  t.is(await count('waiting'), 2);
  worker();
  t.like(await rerun.ended, { status: 0 });
  await checkWhole();
});

test('a large batch that is stopped leaves nothing queued, and a report in small pages', async (t) => {
  const { path, start, address, count } = await queueFolder(t, 1);
  const lines = Array.from({ length: 20_000 }, (_, name) =>
    JSON.stringify({ name, images: 'jobs/job00/0.png' }),
  );
  await writeFile(path('jobs.jsonl'), lines.join('\n'));
  const { child, ended } = start(`batch jobs.jsonl -o out --queue ${address}`);
  await until(async () => (await count('waiting')) > 1000);
  child.kill('SIGINT');
  t.like(await ended, { status: 130 });
  t.is(await count('waiting'), 0);
  t.is((await readdir(path('out'))).filter((name) => name.endsWith('.html')).length, 40);
});

test('a stopped worker hands its jobs back, and a stopped batch withdraws them', async (t) => {
  const { submit, worker, count } = await queueFolder(t, 3);
  const [busy, batch] = [worker(), submit('--iterations 10000')];
  await until(async () => (await count('active')) > 0);
  busy.child.kill('SIGINT');
  t.like(await busy.ended, { status: 0 });
  t.is(await count('waiting'), 3);
  batch.child.kill('SIGINT');
  t.like(await batch.ended, { status: 130 });
  t.is(await count('waiting'), 0);
});

test('a worker refuses jobs that are malformed or that leave its folders', async (t) => {
  const { path, worker, withQueue } = await queueFolder(t, 1);
  await writeJob(path, 'secret', 1, 'jobs-other');
  for (const folder of ['jobs/out/.records', 'jobs/linked']) await mkdir(path(folder), { recursive: true });
  await symlink(path('jobs-other/secret/0.png'), path('jobs/linked/0.png'));
  await symlink(path('jobs-other/secret/1.png'), path('jobs/out/trap.npz'));
  const store = new Store(path('jobs/out'));
  await store.claim(['a']);
  const good = {
    name: 'a',
    inputs: { images: [path('jobs/job00')] },
    options: small,
    output: path('jobs/out'),
    run: store.run,
    preview: false,
  };
  const cases = [
    [{ inputs: { images: [path('jobs-other/secret')] } }, /outside the folders/],
    [{ inputs: { images: [path('jobs/linked')] } }, /0\.png is outside/],
    [{ inputs: { images: [`${path('jobs')}/../jobs-other/secret`] } }, /inputs.images.0 is not valid/],
    [{ inputs: { ...good.inputs, boxes: path('jobs-other/absent.csv') } }, /outside the folders/],
    [{ output: path('jobs-other') }, /outside the folders/],
    [{ name: 'trap' }, /trap.npz is outside/],
    [{ name: '../../a' }, /^name: /],
    [{ options: { threads: 999 } }, /^threads: no such option/],
    [{ run: '../../..' }, /run is not valid/],
    [{ run: crypto.randomUUID() }, /a later run has taken over/],
    [{ extra: 1 }, /not valid/],
  ];
  worker('--root jobs');
  await withQueue(async (queue) => {
    const jobs = await queue.addBulk(
      [...cases, [{}]].map(([changes]) => ({ name: 'learn', data: { ...good, ...changes } })),
    );
    await until(async () => (await queue.getJobCountByTypes('completed', 'failed')) === jobs.length);
    for (const [i, [, cause]] of cases.entries())
      t.regex((await queue.getJob(jobs[i].id)).failedReason, cause);
    t.true(await jobs.at(-1).isCompleted());
  });
  t.deepEqual(await readdir(path('jobs-other')), ['secret']);
});
