// The connection to the queue's server. Its address may hold a password, so messages give only host and port.
import type { Redis } from 'ioredis';
import * as z from 'zod/mini';
import { messageOf, OptionError, QueueError } from '../core/errors.js';
import { warn, type MachineOptions } from '../core/options.js';

export const QUEUE = 'sparse-frame';
export const queueShape = { queue: z.string() };

const CONNECT_MS = 4000;
const RETRY_MS = 500;

export function addressOf(queue: unknown): URL {
  const address = typeof queue === 'string' && URL.canParse(queue) ? new URL(queue) : undefined;
  // A password with a stray # or ? would otherwise end up in the host's name.
  if (
    !address?.hostname ||
    !/^rediss?:$/.test(address.protocol) ||
    !/^(\/\d*)?$/.test(address.pathname) ||
    address.hash ||
    address.search
  )
    throw new OptionError(
      'queue',
      'expected redis://[:PASSWORD@]HOST[:PORT][/DATABASE], or rediss:// for TLS, with any signs in the password percent-encoded',
    );
  return address;
}

export interface Connection extends Disposable {
  client: Redis;
  /** For how many milliseconds the server has been away. */
  away: () => number;
}

/** Fails at once if the server cannot be used. Later, it reconnects for as long as it takes. */
export async function connect(address: URL, options: MachineOptions): Promise<Connection> {
  const { Redis } = await import('ioredis');
  const client = new Redis(address.href, {
    ...(address.password === '' && { password: process.env.SPARSE_FRAME_QUEUE_PASSWORD }),
    lazyConnect: true,
    maxRetriesPerRequest: null,
    retryStrategy: () => RETRY_MS,
    disconnectTimeout: 0,
  });
  let timer: NodeJS.Timeout | undefined;
  const failed = new Promise<never>((_, reject) => {
    client.on('error', reject);
    timer = setTimeout(reject, CONNECT_MS, 'it did not answer');
  });
  const reason = await Promise.race([client.connect().then(() => client.ping()), failed]).then(
    () => undefined,
    // The error itself is dropped, as it holds the command that carried the password.
    (error: unknown) => messageOf(error) || (error as NodeJS.ErrnoException).code,
  );
  clearTimeout(timer);
  if (reason !== undefined) {
    client.disconnect();
    throw new QueueError(
      `cannot use the queue server at ${address.host} (${reason}). Check that it is running, and its address and password.`,
    );
  }

  let lost: number | undefined;
  client.on('ready', () => (lost = undefined));
  client.on('reconnecting', () => {
    if (lost === undefined) warn(options, `lost the queue server at ${address.host}. Trying again.`);
    lost ??= Date.now();
  });
  return {
    client,
    away: () => Date.now() - (lost ?? Date.now()),
    [Symbol.dispose]() {
      client.disconnect();
    },
  };
}
