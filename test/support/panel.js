// Reads and sets the host runtime's counters. Import it before anything loads the addon.
// With SPARSE_FRAME_TEST_GPU=1 the real addon is loaded instead, and tests that need the panel are skipped.
import { mkdtempSync, openSync, readSync, rmSync, writeFileSync, writeSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** As test/runtime/internal.h has them. */
const FIELDS = `launches waits copies allocations liveBytes bytesUp bytesDown trims kernelsLaunched watchingNs
  memoryLimit spoilResults hideSymbols noPools oldDriver lostDevices startMs heldWaits hold countOnly busyDevice`.split(
  /\s+/,
);

export const emulated = process.env.SPARSE_FRAME_TEST_GPU !== '1';

const folder = mkdtempSync(join(tmpdir(), 'sparse-frame-'));
const path = join(folder, 'panel');
writeFileSync(path, new BigInt64Array(FIELDS.length));
const file = openSync(path, 'r+');
process.on('exit', () => rmSync(folder, { recursive: true }));
process.env.SPARSE_FRAME_HOST_PANEL = path;
if (emulated) process.env.SPARSE_FRAME_ADDON ??= 'build/Release/sparse_frame_host.node';

/** @returns {Record<string, number>} */
export function readPanel() {
  const values = new BigInt64Array(FIELDS.length);
  readSync(file, values, 0, values.byteLength, 0);
  return Object.fromEntries(FIELDS.map((name, i) => [name, Number(values[i])]));
}

/** @param {string} name @param {number} value */
export function setPanel(name, value) {
  writeSync(file, BigInt64Array.of(BigInt(value)), 0, 8, 8 * FIELDS.indexOf(name));
}

/** Runs some work, and returns its result with what it added to each counter. @param {() => unknown} work */
export async function counting(work) {
  const before = readPanel();
  const result = await work();
  return {
    result,
    ...Object.fromEntries(Object.entries(readPanel()).map(([name, value]) => [name, value - before[name]])),
  };
}
