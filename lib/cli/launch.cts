#!/usr/bin/env node
// The command's entry. Decoding and files run on libuv's threads, of which there are only four unless it is told
// otherwise before their first use. Loading a module's file is such a use, so this one is CommonJS.
const LIBUV_THREADS = 4;

void import('node:os').then(({ availableParallelism }) => {
  process.env.UV_THREADPOOL_SIZE ??= String(Math.max(LIBUV_THREADS, availableParallelism()));
  return import('./main.js');
});
