// Reads and sets the host runtime's counters. Import it before anything loads the addon.
import { mkdtempSync, openSync, readSync, rmSync, writeFileSync, writeSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const FIELDS = ['launches', 'waits', 'liveBytes', 'bytesMoved', 'memoryLimit', 'spoilResults', 'hideSymbols'];
const folder = mkdtempSync(join(tmpdir(), 'sparse-frame-'));
const path = join(folder, 'panel');
writeFileSync(path, new BigInt64Array(FIELDS.length));
const file = openSync(path, 'r+');
process.on('exit', () => rmSync(folder, { recursive: true }));
process.env.SPARSE_FRAME_HOST_PANEL = path;
process.env.SPARSE_FRAME_ADDON ??= 'build/Release/sparse_frame_host.node';

export function readPanel() {
  const values = new BigInt64Array(FIELDS.length);
  readSync(file, values, 0, values.byteLength, 0);
  return Object.fromEntries(FIELDS.map((name, i) => [name, Number(values[i])]));
}

export function setPanel(name, value) {
  writeSync(file, BigInt64Array.of(BigInt(value)), 0, 8, 8 * FIELDS.indexOf(name));
}

/** Runs some work, and returns its result with what it added to each counter. */
export async function counting(work) {
  const before = readPanel();
  const result = await work();
  return {
    result,
    ...Object.fromEntries(Object.entries(readPanel()).map(([name, value]) => [name, value - before[name]])),
  };
}
