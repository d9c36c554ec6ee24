// A wide build must lend nothing to the others, or a processor without its instructions would crash in it.
import { execFileSync } from 'node:child_process';
import anyway from 'ava';

const test = process.platform === 'linux' && process.arch === 'x64' ? anyway : anyway.skip;

const symbolsOf = (path, ...flags) =>
  execFileSync('nm', ['--defined-only', '--format=just-symbols', ...flags, path], { maxBuffer: 2 ** 28 })
    .toString()
    .trim()
    .split('\n');

for (const name of ['avx2', 'avx512']) {
  test(`the ${name} build keeps its copies of shared code to itself`, (t) => {
    const path = `build/cmake/${name}.o`;
    const isOwn = (symbol) => symbol.startsWith(`_ZN2sf3cpu${name.length}${name}`);
    const offered = symbolsOf(path, '--extern-only');
    t.true(offered.length > 0);
    t.deepEqual(
      offered.filter((symbol) => !isOwn(symbol)),
      [],
    );
    // It does hold code of the standard library, which is what a linker would merge.
    t.true(symbolsOf(path).some((symbol) => symbol.startsWith('_ZNSt')));
  });
}
