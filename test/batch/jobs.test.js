import { writeFile } from 'node:fs/promises';
import test from 'ava';
import fc from 'fast-check';
import { listJobs } from '../../dist/batch/jobs.js';
import { scratch } from '../support/images.js';

const LINES = ['{"name":"é","images":"a/b","wavelets":5,"align":true}', '{"images":["c"],"size":"20x10"}'];
const CLEAN = `${LINES.join('\n')}\n`;
const quoted = (line) => `"${line.replaceAll('"', '""')}"`;

async function reader(t) {
  const path = await scratch(t);
  return (bytes) =>
    writeFile(path('jobs.jsonl'), bytes).then(() => listJobs(path('jobs.jsonl'), path('out'), {}));
}

for (const [name, bytes] of Object.entries({
  Notepad: `\uFEFF${LINES.join('\r\n')}`,
  PowerShell: Buffer.from(`\uFEFF${CLEAN.replace('a/b', 'a\\\\b')}`, 'utf16le'),
  'a spreadsheet': `${LINES.map((line) => `${quoted(line)},`).join('\r\n')}\r\n,\r\n`,
  'a table of texts': CLEAN.replace('5', '"5"')
    .replace('true', '"TRUE"')
    .replace('"size"', '"name":null,"size"'),
})) {
  test(`a list from ${name} gives the same jobs`, async (t) => {
    const read = await reader(t);
    const clean = await read(CLEAN);
    t.like(clean, [
      { name: 'é', options: { wavelets: 5, align: true } },
      { options: { size: { width: 20 } } },
    ]);
    t.deepEqual(await read(bytes), clean);
  });
}

test('a list of numbers may be given as text', async (t) => {
  const read = await reader(t);
  for (const scales of ['["0.7", "1"]', '"0.7,1"'])
    t.like(await read(`{"images":"a","scales":${scales}}`), [{ options: { scales: [0.7, 1] } }]);
});

test('another encoding, and a JSON array, are named', async (t) => {
  const read = await reader(t);
  t.regex((await read(Buffer.from(CLEAN, 'latin1')))[0].error, /line 1: the text is not UTF-8/);
  await t.throwsAsync(read(`[${LINES.join()}]`), { message: /one job a line/ });
});

test('a damaged line fails alone, by its number', async (t) => {
  const read = await reader(t);
  const [, second] = await read(CLEAN);
  const property = fc.asyncProperty(
    fc.integer({ min: 2, max: LINES[0].length }),
    fc.constantFrom(...'"{}[]\\:,09 \0'),
    fc.boolean(),
    async (at, sign, cut) => {
      const [first, other] = await read(
        `${LINES[0].slice(0, at)}${sign}${cut ? '' : LINES[0].slice(at + 1)}\n${LINES[1]}`,
      );
      t.deepEqual(other, second);
      return 'inputs' in first || first.error.includes('line 1: ');
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 300 });
});
