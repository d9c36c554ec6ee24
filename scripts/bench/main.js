// Prints the tables of docs/performance.md.
import { mkdirSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { batches } from './batch.js';
import { commands } from './commands.js';
import { finer, holdout, largest, lasting } from './earth.js';
import { growth, overheads } from './growth.js';
import { machineRates, printTable } from './measure.js';
import { morphable, quality } from './quality.js';
import { recognition } from './recognition.js';
import { targets, TIGERS, TINY } from './targets.js';
import { poses, restoring } from './templates.js';

const text = /** @type {const} */ ({ type: 'string' });
const { values: flags } = parseArgs({
  options: {
    data: text,
    peers: text,
    python: text,
    backend: text,
    only: text,
    'peer-device': text,
  },
});
const { data, python = 'python3' } = flags;
const backend = flags.backend === 'cuda' ? 'cuda' : 'cpu';
const scratch = resolve('build', 'bench');
const peers = flags.peers
  ? { python, folder: flags.peers, device: flags['peer-device'] ?? backend }
  : undefined;
/** @type {import('./measure.js').Setup} */
const setup = { scratch, backend, data, peers };

/** @type {Record<string, () => Parameters<typeof printTable>[0]>} */
const tables = {
  targets: () => targets(TIGERS, setup),
  commands() {
    const rates = backend === 'cpu' ? machineRates(scratch) : undefined;
    if (rates)
      console.log(
        `${Math.round(rates.flops / 1e9)} GFLOP/s, and ${Math.round(rates.bytes / 1e9)} GB/s from memory\n`,
      );
    return commands(setup, rates);
  },
  growth: () => growth(setup),
  overheads: () => overheads(setup),
  ...(data && {
    morphable: () => morphable(data, setup),
    ...(peers && { quality: () => quality(data, setup) }),
    ...(peers && { recognition: () => recognition(data, setup) }),
    poses: () => poses(data, backend),
    restore: () => restoring(data, backend),
    batch: () => batches(join(data, 'images/animal-faces/train'), scratch, backend),
    holdout: () => holdout(data, scratch),
  }),
  ...(peers && { lasting: () => lasting(scratch, peers) }),
  finer: () => finer(scratch),
  largest: () => largest(scratch),
};
const chosen = flags.only?.split(',') ?? Object.keys(tables);
tables.rehearsal = () => targets(TINY, setup);
if (!chosen.every((name) => name in tables)) {
  console.error(
    `usage: npm run bench -- [--data DIR] [--peers DIR] [--python PYTHON] [--backend cuda] [--only ${Object.keys(tables).join()}]`,
  );
  process.exit(2);
}
rmSync(scratch, { recursive: true, force: true });
mkdirSync(scratch, { recursive: true });
for (const name of chosen) await printTable(tables[name]());
