// The table of every command and its API call, on inputs that nothing was tuned to.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { featuresOf } from './features.js';
import { writeMadeUp } from './fields.js';
import { writeInput } from './inputs.js';
import { duration, fastest, main, memory, runCall, runCommand } from './measure.js';

/** @typedef {import('./measure.js').Setup} Setup */

/** `field` is the side and the steps of the one that is filled. */
export const INPUTS = {
  small: { count: 3, side: 28, wavelets: 30, field: [29, 21] },
  large: { count: 6, side: 511, wavelets: 300, field: [151, 23] },
  many: { count: 1000, side: 45, wavelets: 40, field: [27, 1000] },
};

/** Features whose work does not grow with the input. @param {string} name @param {string} input */
const isRepeat = (name, input) =>
  (/^(demo|doctor|inspect)/.test(name) && input !== 'small') ||
  (/^(restore|sample)/.test(name) && input === 'many');

/** Starts a program, and waits until it says that it is ready. @param {string} program @param {string[]} args @param {RegExp} ready */
function start(program, args, ready) {
  const child = spawn(program, args);
  return /** @type {Promise<typeof child>} */ (
    new Promise((resolve, reject) => {
      child.on('error', reject).on('exit', () => reject(new Error(`${program} stopped`)));
      for (const stream of [child.stdout, child.stderr])
        stream.on('data', (text) => ready.test(text) && resolve(child));
    })
  );
}

/** A Redis server on loopback and one worker, or nothing if Redis is not installed. @param {Setup} setup */
async function startQueue({ scratch, backend }) {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = /** @type {import('node:net').AddressInfo} */ (probe.address());
  await once(probe.close(), 'close');
  const flags = ['--bind', '127.0.0.1', '--port', `${port}`, '--save', '', '--dir', scratch];
  const server = await start('redis-server', flags, /Ready to accept/).catch(() => undefined);
  if (!server) return undefined;
  const queue = `redis://127.0.0.1:${port}`;
  const words = [main, 'worker', '--queue', queue, '--root', scratch, '--backend', backend];
  const worker = await start(process.execPath, words, /Waiting/);
  return { queue, stop: () => [worker, server].forEach((child) => child.kill('SIGKILL')) };
}

/**
 * @param {keyof typeof INPUTS} size @param {Setup} setup @param {import('./work.js').Rates} [rates]
 */
export async function* measureFeatures(size, setup, rates) {
  const { field, ...shape } = INPUTS[size];
  const input = await writeInput(shape, setup);
  await writeMadeUp(join(input.folder, 'field.nc'), field[0], field[1]);
  for (const name of Object.keys(featuresOf(input, setup))) {
    if (isRepeat(name, size)) continue;
    const service = /worker/.test(name) ? await startQueue(setup) : { queue: undefined, stop() {} };
    if (!service) continue;
    try {
      const extra = { queue: service.queue };
      const { command, reset, peer } = featuresOf(input, setup, extra)[name];
      const backend = /^(fill|doctor)/.test(name) ? [] : ['--backend', setup.backend];
      const whole = command && (await fastest(() => (reset?.(), runCommand([...command, ...backend])), 3));
      const call = runCall({ name, input, setup, extra, rates });
      const text =
        name === 'fill'
          ? `${field[0]}², ${field[1]} steps`
          : `${/^(restore|sample|inspect)/.test(name) ? '' : `${shape.count} x `}${shape.side}²`;
      yield {
        ...{ name, input: /^(demo|doctor)/.test(name) ? '' : text, ...call },
        command: whole?.seconds,
        megabytes: (whole ?? call).megabytes,
        peer: peer?.(),
      };
    } finally {
      service.stop();
    }
  }
}

export const HEADINGS = ['Work', 'Input', 'API', 'Command', 'Memory', 'Stall', 'Peer', 'Floor'];

/** @param {ReturnType<typeof measureFeatures> extends AsyncGenerator<infer Row> ? Row : never} row */
export const cellsOf = ({ name, input, seconds, command, megabytes, stall, peer, floor }) => [
  ...[name, input, duration(seconds), duration(command), memory(megabytes), `${Math.round(1000 * stall)} ms`],
  ...[duration(peer), duration(floor)],
];

/** @param {Setup} setup @param {import('./work.js').Rates} [rates] */
export async function* commands(setup, rates) {
  yield HEADINGS;
  const rows = [];
  for (const size of /** @type {const} */ (['small', 'large', 'many'])) {
    for await (const row of measureFeatures(size, setup, rates)) {
      console.error(cellsOf(row).join('\t'));
      rows.push(row);
    }
  }
  const order = rows.map(({ name }) => name);
  yield* rows.sort((a, b) => order.indexOf(a.name) - order.indexOf(b.name)).map(cellsOf);
}
