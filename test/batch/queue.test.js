import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, readdir, readFile, rm, symlink } from 'node:fs/promises';
import { createServer } from 'node:net';
import anyway from 'ava';
import { Queue } from 'bullmq';
import { Redis } from 'ioredis';
import { small } from '../support/images.js';
import { diskFullAfter, jobsFolder, options, until, writeJob } from '../support/jobs.js';
import { needing } from '../support/programs.js';
import { SMALL } from '../support/workspace.js';

const { program, test } = needing('redis-server', 'valkey-server');
const PASSWORD = 'hunter2';

async function listening(t) {
  const server = createServer((socket) => socket.on('error', () => {}).unref()).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.teardown(() => server.close());
  return server;
}

/** A real server on loopback, which keeps nothing when it is stopped. */
async function queueFolder(t, count) {
  const folder = await jobsFolder(t, count);
  const spare = await listening(t);
  const { port } = spare.address();
  await once(spare.close(), 'close');
  const serve = async () => {
    const flags = ['--bind', '127.0.0.1', '--port', port, '--save', '', '--requirepass', PASSWORD];
    const server = spawn(program, flags.map(String), { cwd: folder.path() });
    t.teardown(() => server.kill('SIGKILL'));
    let log = '';
    server.stdout.on('data', (text) => (log += text));
    await until(() => /Ready to accept/.test(log));
    return server;
  };
  const address = `redis://:${PASSWORD}@127.0.0.1:${port}`;
  const withQueue = async (use) => {
    const connection = new Redis(address, { maxRetriesPerRequest: null });
    return use(new Queue('sparse-frame', { connection })).finally(() => connection.disconnect());
  };
  return {
    ...folder,
    server: await serve(),
    serve,
    address,
    withQueue,
    submit: (flags = '') =>
      folder.start(`batch jobs -o out ${SMALL} --json --queue ${address} ${flags}`.trim()),
    worker: (flags = '', how) =>
      folder.start(`worker --backend cpu --threads 1 --json --queue ${address} ${flags}`.trim(), how),
  };
}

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
  const { submit, worker, models, checkWhole } = await queueFolder(t, 12);
  const [doomed, batch] = [worker(), submit('--iterations 40')];
  await until(async () => (await models()).length > 1);
  for (const { child } of [doomed, batch]) child.kill('SIGKILL');
  worker();
  const { done, skipped } = JSON.parse((await submit('--iterations 40').ended).stdout);
  t.true(skipped > 0 && done + skipped === 12);
  await checkWhole({ ...options, iterations: 40 });
});

test('a server that restarts and forgets loses nothing', async (t) => {
  const { server, serve, submit, worker, models, checkWhole } = await queueFolder(t, 12);
  worker();
  const batch = submit('--iterations 40');
  await until(async () => (await models()).length > 1);
  server.kill('SIGKILL');
  await until(() => /lost the queue server at 127.0.0.1/.test(batch.output.stderr));
  await serve();
  t.like(JSON.parse((await batch.ended).stdout), { done: 12, failed: [] });
  await checkWhole({ ...options, iterations: 40 });
});

test("a worker's full disk fails its jobs after three tries, and a rerun does them", async (t) => {
  const { submit, worker, checkWhole } = await queueFolder(t, 2);
  const full = worker('', { node: diskFullAfter(0) });
  const { status, stdout } = await submit().ended;
  t.true(status === 1 && JSON.parse(stdout).failed.every(({ error }) => /disk is full/.test(error)));
  full.child.kill('SIGTERM');
  t.like(JSON.parse((await full.ended).stdout), { done: 0, failed: 6 });
  worker();
  t.like(await submit().ended, { status: 0 });
  await checkWhole();
});

test('a stopped worker hands its jobs back, and a stopped batch withdraws them', async (t) => {
  const { submit, worker, withQueue } = await queueFolder(t, 3);
  const count = (type) => withQueue((queue) => queue.getJobCountByTypes(type));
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
  const good = {
    name: 'a',
    inputs: { images: [path('jobs/job00')] },
    options: small,
    output: path('jobs/out'),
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

test('a wrong password is named, and not repeated', async (t) => {
  const { start, address } = await queueFolder(t, 1);
  const { status, stderr } = await start(`worker --queue ${address.replace(PASSWORD, 'swordfish')}`).ended;
  t.is(status, 1);
  t.regex(stderr, /^error: cannot use the queue server at 127.0.0.1:\d+ \(WRONGPASS/);
  t.false(stderr.includes('swordfish'));
});

anyway('a server that is absent or silent, or a mistyped address, gives a clear error', async (t) => {
  const { start } = await jobsFolder(t, 1);
  const [silent, gone] = [await listening(t), await listening(t)];
  const [mute, absent] = [silent, gone].map(
    (server) => `redis://:${PASSWORD}@127.0.0.1:${server.address().port}`,
  );
  await once(gone.close(), 'close');
  const cases = [
    [`batch jobs -o out --queue ${absent}`, 1, /cannot use the queue server .*ECONNREFUSED/],
    [`worker --queue ${mute}`, 1, /it did not answer/],
    [`worker --queue ${absent.replace('redis://', '')}`, 2, /--queue: expected redis:/],
    [`batch jobs -o out --queu=${absent}`, 2, /unknown option/],
  ];
  await Promise.all(
    cases.map(async ([line, expected, message]) => {
      const { status, stderr } = await start(line).ended;
      t.is(status, expected);
      t.regex(stderr, message);
      t.false(stderr.includes(PASSWORD));
    }),
  );
});
