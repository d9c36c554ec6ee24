// Ctrl-C, SIGTERM and a terminal that closes. Leaving through exit lets an unfinished output be removed.
const STATUS = { SIGHUP: 129, SIGINT: 130, SIGTERM: 143 } as const;

export class Stopped extends Error {
  constructor(readonly status: number) {
    super('stopped. What was finished is kept; run the same command again to go on.');
  }
}

let gentle: AbortController | undefined;

/** From now on the first signal only fires this, so that the command can put its work in order. */
export const stopSignal = (): AbortSignal => (gentle ??= new AbortController()).signal;

export function handleSignals(): void {
  for (const [name, status] of Object.entries(STATUS)) {
    process.on(name, () => {
      if (!gentle || gentle.signal.aborted) process.exit(status);
      gentle.abort(new Stopped(status));
    });
  }
}
