// The queue's server as people set it up, rightly or not.
import { once } from 'node:events';
import { createServer } from 'node:tls';
import anyway from 'ava';
import { jobsFolder, preloading, until } from '../support/jobs.js';
import { listening, PASSWORD, queueFolder, sparePort, test } from '../support/queue.js';
import { SMALL } from '../support/workspace.js';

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

async function bothRefuse(t, { start }, address, cause) {
  for (const line of ['worker', 'batch jobs -o out']) {
    const { status, stderr } = await start(`${line} --queue ${address}`).ended;
    t.is(status, 1);
    t.regex(stderr, cause);
    t.notRegex(stderr, /Waiting for jobs/);
  }
}

test('a replica is refused, with the remedy', async (t) => {
  const folder = await queueFolder(t, 1, ['--replicaof', '127.0.0.1', await sparePort(t)]);
  await bothRefuse(t, folder, folder.address, /read-only replica. Give the address of its primary/);
});

test("a cluster's node is refused, with the remedy", async (t) => {
  const folder = await queueFolder(t, 1, ['--cluster-enabled', 'yes', '--cluster-port', await sparePort(t)]);
  await bothRefuse(t, folder, folder.address, /node of a cluster. Use a single server/);
});

test('a full server is refused, and one that fills up stops its worker', async (t) => {
  const folder = await queueFolder(t, 1);
  const { output, ended } = folder.worker();
  await until(() => /Waiting/.test(output.stderr));
  await folder.command('config set maxmemory 1');
  t.like(await ended, { status: 1 });
  t.regex(output.stderr, /it is full. Raise its maxmemory/);
  await bothRefuse(t, folder, folder.address, /it is full. Raise its maxmemory/);
});

test('a user who lacks a permission is told which to grant, and those are enough', async (t) => {
  const folder = await queueFolder(t, 1);
  await folder.command(`acl setuser ann on >${PASSWORD} ~bull:* +@all -@dangerous`);
  const host = `127.0.0.1:${folder.port}`;
  await bothRefuse(t, folder, `redis://ann:${PASSWORD}@${host}`, /Grant: ~bull:\* \+@all -@dangerous \+info/);

  await folder.command('acl setuser ann +info -@admin');
  const env = { SPARSE_FRAME_QUEUE_PASSWORD: PASSWORD };
  const elsewhere = folder.start(`worker --backend cpu --threads 1 --queue redis://ann@${host}/1`, { env });
  await until(() => /Waiting/.test(elsewhere.output.stderr));
  const batch = folder.start(`batch jobs -o out ${SMALL} --queue redis://ann@${host}`, { env });
  await until(() => /no worker has come to this database/.test(batch.output.stderr));
  folder.start(`worker --backend cpu --threads 1 --queue redis://ann@${host}`, { env });
  t.like(await batch.ended, { status: 0 });
  await folder.checkWhole();
});

test('a batch gives up on a frozen server', async (t) => {
  const { server, submit, count } = await queueFolder(t, 1);
  const hurried = preloading(`
    const { setInterval } = globalThis;
    globalThis.setInterval = (tick, ms) => setInterval(tick, ms / 20);`);
  const { ended } = submit('', { node: hurried });
  await until(async () => (await count('waiting')) === 1);
  server.kill('SIGSTOP');
  const { status, stderr } = await ended;
  t.is(status, 1);
  t.regex(stderr, /has not answered for a minute/);
});

anyway("rediss:// sends the server's name", async (t) => {
  const { start } = await jobsFolder(t, 0);
  const names = [];
  const SNICallback = (name, done) => done(new Error(`no certificate for ${names.push(name)}`));
  const server = createServer({ SNICallback }).listen(0, 'localhost');
  await once(server, 'listening');
  t.teardown(() => server.close());
  t.like(await start(`worker --queue rediss://localhost:${server.address().port}`).ended, { status: 1 });
  t.is(names[0], 'localhost');
});
