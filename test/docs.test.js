// The examples in the manual and in --help are run, in a folder that has the files they name.
import { execFile } from 'node:child_process';
import { cp, mkdir, readdir, readFile, stat, symlink, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import test from 'ava';
import sharp from 'sharp';
import { learn, readField, readImages, train, writeImages } from 'sparse-frame';
import { scratch } from './support/images.js';
import { main } from './support/workspace.js';

const PAGES = [
  'README.md',
  ...(await readdir('docs')).filter((name) => name.endsWith('.md')).map((name) => `docs/${name}`),
];
const texts = Object.fromEntries(
  await Promise.all(PAGES.map(async (page) => [page, await readFile(page, 'utf8')])),
);
const released = await readFile('test/fixtures/manual-0.1.0.md', 'utf8');
const blocksOf = (language, pages = Object.values(texts)) =>
  pages.flatMap((text) =>
    [...text.matchAll(RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, 'gms'))].map(([, code]) => code),
  );
const commandsOf = (pages) => blocksOf('sh', pages).flatMap((code) => code.match(/^sparse-frame .*/gm) ?? []);
const run = promisify(execFile);

async function exampleFolder(t) {
  const path = await scratch(t);
  const shoes = await readImages('assets/demo.npy');
  for (const [f, folder] of [
    'cats',
    'cat',
    'dog',
    'photos',
    'line',
    'streets',
    'animals/a',
    'animals/b',
    'classes/a',
  ].entries()) {
    await mkdir(path(folder), { recursive: true });
    for (const i of [0, 1, 2])
      await writeImages([shoes[(3 * f + i) % shoes.length]], path(folder, `${i}.png`));
  }
  await writeImages(shoes, path('good/'));
  await cp(path('cats/0.png'), path('part.png'));
  await sharp(path('cats/0.png')).extend(20).toFile(path('garden.jpg'));
  await cp(path('cats/0.png'), path('torn.png'));
  await writeImages([{ ...shoes[0], data: shoes[0].data.map((_, i) => Number(i < 100)) }], path('tear.png'));
  const model = await learn(shoes, { wavelets: 30 });
  for (const name of ['cat.npz', 'car.npz']) await model.save(path(name));
  await (await learn(shoes, { wavelets: 30, checks: true })).save(path('bottle.npz'));
  await (await train({ a: shoes.slice(0, 2), b: shoes.slice(2, 4) })).save(path('animals.npz'));

  await cp('assets/demo-sst.nc', path('sst.nc'));
  const { data, grid, times } = await readField('assets/demo-sst.nc');
  const [width, cells] = [grid.x.length, data.length / times.length];
  const rows = [...data.keys()]
    .filter((i) => i % width < 8 && i % cells < 6 * width && i < 12 * cells && !Number.isNaN(data[i]))
    .map((i) => [Math.floor(i / cells), grid.y[Math.floor((i % cells) / width)], grid.x[i % width], data[i]]);
  await writeFile(path('stations.csv'), ['time,lat,lon,value', ...rows].join('\n'));
  await writeFile(path('places.csv'), ['time,lat,lon,value', rows[0]].join('\n'));
  return path;
}

/** Those that name a queue's server or need a GPU have tests of their own. */
const isRunnable = (line) => !/redis:|--backend cuda/.test(line);

async function runLines(t, lines) {
  const path = await exampleFolder(t);
  for (const line of lines.filter(isRunnable)) {
    const words = line.replace(/ *#.*/, '').split(' ').slice(1);
    await t.notThrowsAsync(run(process.execPath, [main, ...words], { cwd: path() }), line);
  }
}

test('the TypeScript examples compile strictly, and run', async (t) => {
  const path = await exampleFolder(t);
  await mkdir(path('node_modules'));
  await symlink(resolve('.'), path('node_modules/sparse-frame'));
  await symlink(resolve('node_modules/@types'), path('node_modules/@types'));
  const names = await Promise.all(
    [...new Set([...blocksOf('ts'), ...blocksOf('ts', [released])])].map((code, i) =>
      writeFile(path(`${i}.mts`), code).then(() => `${i}.mts`),
    ),
  );
  const flags = [
    '--strict',
    '--skipLibCheck',
    '--module',
    'nodenext',
    '--target',
    'es2022',
    '--types',
    'node',
  ];
  await run(process.execPath, [resolve('node_modules/typescript/bin/tsc'), ...flags, ...names], {
    cwd: path(),
  });
  for (const name of names)
    await t.notThrowsAsync(run(process.execPath, [name.replace('mts', 'mjs')], { cwd: path() }));
});

test("the manual's commands run", (t) => runLines(t, commandsOf()));

test("the released manual's commands still run", (t) => runLines(t, commandsOf([released])));

test('each command has an example in its help, which runs', async (t) => {
  const help = async (...words) => (await run(process.execPath, [main, ...words, '--help'])).stdout;
  const names = (await help()).split('Commands:')[1].match(/(?<=^ {2})(?!help)[a-z]+/gm);
  const lines = [];
  for (const name of names) {
    lines.push(RegExp(`Example:\n  (sparse-frame ${name} .*)`).exec(await help(name))[1]);
    t.true(texts['docs/command-line.md'].includes(`| \`${name}`), `${name} is not in the manual`);
  }
  await runLines(t, lines);
});

test('every link leads somewhere', async (t) => {
  const anchorOf = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w ]/g, '')
      .trim()
      .replaceAll(' ', '-');
  for (const [page, text] of Object.entries(texts)) {
    for (const [link, file, anchor] of text.matchAll(/(?:\]\(|src=")([^)#"]*)#?([^)"]*)/g)) {
      const target = file ? join(dirname(page), file) : page;
      await t.notThrowsAsync(stat(target), `${page}: ${link}`);
      if (anchor)
        t.true(
          texts[target]
            .match(/^#+ .*/gm)
            .map(anchorOf)
            .includes(anchor),
          `${page}: ${link}`,
        );
    }
  }
});
