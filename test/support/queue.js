import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { Queue } from 'bullmq';
import { Redis } from 'ioredis';
import { jobsFolder, until } from './jobs.js';
import { needing } from './programs.js';
import { SMALL } from './workspace.js';

export const { program, test } = needing('redis-server', 'valkey-server');
export const PASSWORD = 'hunter2';

/** A port that is closed again must not go to another test of this process. */
const portsGiven = new Set();

export async function listening(t) {
  const server = createServer((socket) => socket.on('error', () => {}).unref()).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  if (portsGiven.has(port)) return once(server.close(), 'close').then(() => listening(t));
  portsGiven.add(port);
  t.teardown(() => server.close());
  return server;
}

export async function sparePort(t) {
  const spare = await listening(t);
  const { port } = spare.address();
  await once(spare.close(), 'close');
  return port;
}

/** A real server on loopback, which keeps nothing when it is stopped. */
export async function queueFolder(t, count, settings = []) {
  const folder = await jobsFolder(t, count);
  let port = await sparePort(t);
  const serve = async () => {
    const flags = [
      '--bind',
      '127.0.0.1',
      '--port',
      port,
      '--save',
      '',
      '--requirepass',
      PASSWORD,
      ...settings,
    ];
    const server = spawn(program, flags.map(String), { cwd: folder.path() });
    t.teardown(() => server.kill('SIGKILL'));
    let log = '';
    server.stdout.on('data', (text) => (log += text));
    await until(() => /Ready to accept|Address already in use/.test(log));
    if (!/Ready to accept/.test(log)) throw new Error(log);
    return server;
  };
  // Another process may have taken the port since it was spare.
  const server = await serve().catch(async () => {
    port = await sparePort(t);
    return serve();
  });
  const address = `redis://:${PASSWORD}@127.0.0.1:${port}`;
  const withQueue = async (use) => {
    const connection = new Redis(address, { maxRetriesPerRequest: null });
    return use(new Queue('sparse-frame', { connection }), connection).finally(() => connection.disconnect());
  };
  return {
    ...folder,
    server,
    serve,
    address,
    port,
    withQueue,
    count: (...types) => withQueue((queue) => queue.getJobCountByTypes(...types)),
    command: (line) => withQueue((_, connection) => connection.call(...line.split(' '))),
    submit: (flags = '', how) =>
      folder.start(`batch jobs -o out ${SMALL} --json --queue ${address} ${flags}`.trim(), how),
    worker: (flags = '', how) =>
      folder.start(`worker --backend cpu --threads 1 --json --queue ${address} ${flags}`.trim(), how),
  };
}
