import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import test from 'ava';
import { encodeTable, readTable } from '../../dist/files/csv.js';

const folder = await mkdtemp(join(tmpdir(), 'csv-'));
test.after.always(() => rm(folder, { recursive: true }));

const columns = { file: { names: ['file', 'image'] }, left: { names: ['left', 'x'] } };
async function read(content) {
  const path = join(folder, `${crypto.randomUUID()}.csv`);
  await writeFile(path, content);
  const table = await readTable(path, columns);
  return [table.texts('file'), [...table.numbers('left')]];
}

const clean = 'file,left\né.png,1.5\nb.png,-2\n';
for (const [name, content] of Object.entries({
  clean,
  'a BOM and CRLF': `\uFEFF${clean.replaceAll('\n', '\r\n')}`,
  'UTF-16 and tabs': Buffer.from(`\uFEFF${clean.replaceAll(',', '\t')}`, 'utf16le'),
  'semicolons and decimal commas': 'sep=;\nfile;left\né.png;1,500\nb.png;-2',
  'a title, empty rows and empty columns': `Boxes, by "me\n,,\nfile,left,,\né.png,"1,5",,\n,,,\n\nb.png, −2\n`,
  'other headings in another order': 'X (px),note, Image \n1.5,"two\nlines",é.png\n-2,,b.png\n',
})) {
  test(`a table is read: ${name}`, async (t) => {
    t.deepEqual(await read(content), [
      ['é.png', 'b.png'],
      [1.5, -2],
    ]);
  });
}

test('a mark before three digits is read as the other numbers show it', async (t) => {
  for (const [cells, expected] of [
    ['1.200\nb;7', 1.2],
    ['1,200\nb;7', 1.2],
    ['1.200\nb;0.5', 1.2],
    ['1.200\nb;1.013,25', 1200],
    ['-1,200\nb;1,013.25', -1200],
  ])
    t.is((await read(`file;left\na;${cells}`))[1][0], expected, cells);
});

test('an error names the line and the cause', async (t) => {
  for (const [content, message] of [
    [
      'title\nfile,left\n"a\nb",1\n\nc,one\n',
      /\.csv, line 6, column 'left': expected a number, but got 'one'/,
    ],
    ['file,left\na,"1,234"\n', /line 2.*may be 1\.234 or 1234/],
    ['file;left\na;1.200\nb;80,5\n', /line 2.*may be 1\.200 or 1200/],
    ['file;left;top\na;1.200;80,5\n', /line 2.*may be 1\.200 or 1200/],
    ['a,b,c,d,e,f,g,file\n', /holds \[ 'a', .* 'file' \]/],
    ['file,left\na,1,5\n', /line 2: 3 cells under 2 headings/],
    ['file,left\na,1\n"b,2\nc,3\n', /line 3: a quote is not closed/],
    ['file,top\na,1\n', /no column headed left or x/],
    ['file,left,Left\na,1,2\n', /2 columns headed 'left'/],
    ['file,left\n', /no rows/],
    ['', /no column headed/],
    [Buffer.from(clean, 'latin1'), /line 2.*not UTF-8/],
  ]) {
    await t.throwsAsync(read(content), { message });
  }
});

test('written text is never a formula, and numbers stay numbers', (t) => {
  const bytes = encodeTable([['=1+1', '-2.5', -3, '@a', '-1+A1', 'a,b']]);
  t.is(bytes.toString(), `"'=1+1",-2.5,-3,"'@a","'-1+A1","a,b"\n`);
});
