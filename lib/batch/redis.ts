// The connection to the queue's server. Its address may hold a password, so messages give only host and port.
import { isIP } from 'node:net';
import { unescape } from 'node:querystring';
import type { Redis, RedisOptions } from 'ioredis';
import * as z from 'zod/mini';
import { messageOf, OptionError, QueueError } from '../core/errors.js';
import { warn, type MachineOptions } from '../core/options.js';

export const QUEUE = 'sparse-frame';
/** Workers keep this key alive. It lies among BullMQ's, so that one rule of access covers all. */
export const PRESENCE = `bull:${QUEUE}:present`;
export const queueShape = { queue: z.string() };

const CONNECT_MS = 4000;
const RETRY_MS = 500;
const HEARTBEAT_MS = 1000;
/** Seconds without an answer, after which the server is said to be lost. */
const SILENCE_WORTH_A_WARNING = 5;

/** The replies of a server that answers, but cannot hold the queue. */
const UNFIT: readonly [reply: RegExp, causeAndRemedy: string][] = [
  [/\bREADONLY\b/, 'it is a read-only replica. Give the address of its primary'],
  [/\b(CROSSSLOT|MOVED|CLUSTERDOWN)\b/, 'it is a node of a cluster. Use a single server'],
  [/\bOOM\b/, 'it is full. Raise its maxmemory, or free some of it'],
  [/\bMISCONF\b/, "it cannot save to its disk. Mend that, or start it with --save ''"],
  [
    /\bNOPERM\b|\bACL\b|user executing the script/,
    'the user lacks a permission. Grant: ~bull:* +@all -@dangerous +info',
  ],
];

/** Needs what BullMQ does: a script that writes, with keys that no cluster keeps together. */
const TRIAL = ["return redis.call('set', KEYS[1], 1, 'px', 1)", 2, `${PRESENCE}:a`, `${PRESENCE}:b`] as const;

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
      'expected redis://[[USER][:PASSWORD]@]HOST[:PORT][/DATABASE], or rediss:// for TLS, with any signs in the password percent-encoded',
    );
  return address;
}

function optionsOf({ protocol, hostname, port, pathname, username, password }: URL): RedisOptions {
  const host = hostname.replace(/^\[|\]$/g, '');
  return {
    host,
    port: port ? Number(port) : undefined,
    db: Number(pathname.slice(1)),
    username: unescape(username),
    password: password ? unescape(password) : process.env.SPARSE_FRAME_QUEUE_PASSWORD,
    // A proxy in front of several servers tells them apart by this name.
    tls: protocol === 'rediss:' ? { servername: isIP(host) ? undefined : host } : undefined,
  };
}

/** The server's own error is dropped, as it may hold the command that carried the password. */
export function queueError(address: URL, error: unknown): QueueError {
  const reply = messageOf(error) || String((error as NodeJS.ErrnoException).code);
  const advice = UNFIT.find(([pattern]) => pattern.test(reply))?.[1];
  const problem = `cannot use the queue server at ${address.host}`;
  return new QueueError(
    advice
      ? `${problem}: ${advice} (${reply}).`
      : `${problem} (${reply}). Check that it is running, and its address and password.`,
  );
}

export interface Connection extends Disposable {
  client: Redis;
  /** For how many seconds the server has not answered, whether it is gone or frozen. */
  silence: () => number;
  /** Fires, with the cause and its remedy, if the server can no longer hold the queue. */
  unfit: AbortSignal;
  /** Takes an error that BullMQ reports, and fires `unfit` if it is of that kind. */
  review: (error: unknown) => void;
}

/**
 * Fails at once if the server cannot be used. Later, it reconnects for as long as it takes.
 * `beat` is the command that is sent each second.
 */
export async function connect(
  address: URL,
  options: MachineOptions,
  beat: (client: Redis) => Promise<unknown> = (client) => client.ping(),
): Promise<Connection> {
  const { Redis } = await import('ioredis');
  const client = new Redis({
    ...optionsOf(address),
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
  const tried = client
    .connect()
    .then(() => Promise.all([client.info(), client.eval(...TRIAL), beat(client)]));
  try {
    await Promise.race([tried, failed]);
  } catch (error) {
    client.disconnect();
    throw queueError(address, error);
  } finally {
    clearTimeout(timer);
  }

  const unfit = new AbortController();
  const review = (error: unknown): void => {
    if (UNFIT.some(([pattern]) => pattern.test(messageOf(error)))) unfit.abort(queueError(address, error));
  };
  // Beats are counted, not timed, so that a pause of this process is not held against the server.
  let silence = 0;
  let warned = false;
  const lose = (): void => {
    if (!warned) warn(options, `lost the queue server at ${address.host}. Trying again.`);
    warned = true;
  };
  const heart = setInterval(() => {
    silence++;
    if (silence >= SILENCE_WORTH_A_WARNING) lose();
    if (silence > 1) return;
    void beat(client)
      .catch(review)
      .then(() => {
        silence = 0;
        warned = false;
      });
  }, HEARTBEAT_MS);
  client.on('reconnecting', lose);
  return {
    client,
    silence: () => silence,
    unfit: unfit.signal,
    review,
    [Symbol.dispose]() {
      clearInterval(heart);
      client.disconnect();
    },
  };
}
