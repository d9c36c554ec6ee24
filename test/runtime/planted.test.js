import { spawnSync } from 'node:child_process';
import test from 'ava';

const run = (fault, device) =>
  spawnSync('build/Release/planted', [fault, String(device)], { encoding: 'utf8' });

function outcome({ status, signal, stderr }) {
  if (signal === 'SIGSEGV') return 'an access to unmapped memory';
  return status === 3 ? 'a wrong result' : stderr;
}

const faults = {
  barrier: /a wrong result/,
  divergence: /do not all reach a barrier/,
  read: /unmapped memory/,
  write: /unmapped memory/,
  shared: /unmapped memory/,
  'host-read': /unmapped memory/,
  'host-pointer': /not its device's/,
  alignment: /misaligned vector load/,
  uninitialised: /a wrong result/,
  'no-wait': /a wrong result/,
  'no-wait-between-streams': /unmapped memory/,
  threads: /invalid configuration/,
  'shared-limit': /invalid configuration/,
};

for (const [device, order] of ['ascending', 'descending'].entries()) {
  test(`the kernel without a fault passes (${order})`, (t) => t.is(run('none', device).status, 0));
  for (const [fault, expected] of Object.entries(faults)) {
    test(`the planted fault "${fault}" is caught (${order})`, (t) =>
      t.regex(outcome(run(fault, device)), expected));
  }
}
