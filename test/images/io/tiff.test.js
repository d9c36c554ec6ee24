// TIFFs as instruments write them.
import { once } from 'node:events';
import { readFile, writeFile } from 'node:fs/promises';
import { Worker } from 'node:worker_threads';
import test from 'ava';
import sharp from 'sharp';
import { openImages, readImages } from 'sparse-frame';
import { eachDamaged, isRefusal } from '../../support/damage.js';
import { counting } from '../../support/fields.js';
import { scratch } from '../../support/images.js';
import { close, seeded } from '../../support/numbers.js';
import { run, tiff, withGdal } from '../../support/tiff.js';

const size = { width: 3, height: 2 };
const levels = [0, 10, 50, 100, 200, 250];
const signed = [-1000, -1, 0, 1, 500, 30000];
const banded = (...others) => levels.flatMap((level) => [level, ...others]);
const thrice = (...others) => levels.flatMap((level) => [level, level, level, ...others]);
const read = async (page) => (await readImages(tiff({ ...size, ...page })))[0];

for (const [name, [samples, tags, expected]] of Object.entries({
  'signed 8 bits': [Int8Array.of(-128, -1, 0, 1, 2, 127), {}, [-128, -1, 0, 1, 2, 127]],
  'signed 16 bits': [Int16Array.from(signed), {}, signed.map((value) => value / 257)],
  'signed 32 bits': [Int32Array.from(signed), {}, signed],
  'half floats': [
    Uint16Array.of(0, 0x3c00, 0xc000, 0x3800, 0x7bff, 0x4200),
    { 339: 3 },
    [0, 1, -2, 0.5, 65504, 3],
  ],
  doubles: [Float64Array.from(signed), {}, signed],
  'floats where white is zero': [Float32Array.of(0, 0.25, 0.5, 1, 1, 0), { 262: 0 }, [1, 0.75, 0.5, 0, 0, 1]],
  'six bands': [Uint8Array.from(banded(1, 2, 3, 4, 5)), { 338: [0, 0, 0, 0, 0] }, levels],
  'grey and a band that is not alpha': [Uint8Array.from(banded(7)), { 338: 0 }, levels],
  'colour and infrared': [Uint8Array.from(thrice(7)), { 262: 2, 338: 0 }, levels],
  'signed colour': [
    Int16Array.from(thrice(), (level) => -100 * level),
    { 262: 2 },
    levels.map((level) => -level / 2.57),
  ],
  'float alpha': [
    Float32Array.from(banded(0.5)).with(1, 1),
    { 338: 2 },
    levels.map((level, i) => i && (level + 255) / 2),
  ],
  'alpha after another band, multiplied in': [
    Uint8Array.from(levels.flatMap((level) => [level / 5, 9, 51])),
    { 338: [0, 1] },
    levels.map((level) => 204 + level / 5),
  ],
  'padded text': [Uint8Array.from(levels), { 272: 'camera\0\0\0x' }, levels],
})) {
  test(`a TIFF of ${name} gives its values`, async (t) =>
    close(t, (await read({ samples, tags })).data, expected, 1e-6));
}

test('tags may be in any order, but the pixels must all be there', async (t) => {
  for (const samples of [Uint8Array.from(levels), Float32Array.from(levels)]) {
    t.deepEqual([...(await read({ samples, unsorted: true })).data], levels);
    await t.throwsAsync(read({ samples, tags: { 257: 2000, 278: 2000, 279: 1000 * samples.byteLength } }), {
      code: 'ERR_INPUT',
    });
  }
});

test('every orientation is undone as libvips undoes it', async (t) => {
  for (const orientation of counting(8, 1)) {
    const tags = { 274: orientation };
    const { data, info } = await sharp(tiff({ ...size, samples: Uint8Array.from(levels), tags }), {
      autoOrient: true,
    })
      .toColourspace('b-w')
      .raw()
      .toBuffer({ resolveWithObject: true });
    t.like(await read({ samples: Float32Array.from(levels), tags }), {
      width: info.width,
      data: Float32Array.from(data),
    });
  }
});

test('pixels that are declared missing are transparent, and of the median grey', async (t) => {
  for (const [text, mark] of [
    ['-9999', -9999],
    ['nan', NaN],
    ['-3.40282e+38', -3.4028234e38],
  ]) {
    const { data, alpha } = await read({
      samples: Float32Array.from(levels).with(0, mark),
      tags: { 42113: text },
    });
    t.deepEqual([[...data], [...alpha]], [levels.with(0, 100), [0, 1, 1, 1, 1, 1]]);
  }
});

test('each page is an image, but for overviews', async (t) => {
  const page = (first, tags) => ({
    width: 200,
    height: 200,
    samples: new Uint8Array(40_000).fill(first),
    tags,
  });
  const bytes = tiff(page(1), page(9, { 254: 1 }), page(2), page(3));
  t.deepEqual(
    (await readImages(bytes)).map(({ name, data }) => `${name} ${data[0]}`),
    ['image 0[0] 1', 'image 0[1] 2', 'image 0[2] 3'],
  );
  t.is((await (await openImages(bytes))[2].load())[0], 3);
});

test('pages that lead round in a ring end, and a huge tile is refused', async (t) => {
  const ring = tiff({ ...size, samples: Float32Array.from(levels) });
  ring.copy(ring, ring.length - 4, 4, 8);
  t.is((await readImages(ring)).length, 1);
  const tiled = tiff({
    ...size,
    samples: Float32Array.from(levels),
    tags: { 322: 2 ** 16, 323: 2 ** 16, 324: 8, 325: 24 },
  });
  // The tag of the strips becomes one that is not known.
  tiled[tiled.indexOf('\x11\x01\x04\0', 0, 'latin1') + 1] = 0xf0;
  await t.throwsAsync(readImages(tiled), { code: 'ERR_LIMIT', message: /past the limit of 1073741824/ });
});

test("a TIFF is read in a caller's own worker thread", async (t) => {
  const path = (await scratch(t))('a.tif');
  await writeFile(path, tiff({ ...size, samples: Float32Array.from(levels) }));
  const program = `import(${JSON.stringify(import.meta.resolve('sparse-frame'))})
    .then(({ readImages }) => readImages(${JSON.stringify(path)}))
    .then(([{ data }]) => require('node:worker_threads').parentPort.postMessage([...data]));`;
  t.deepEqual(await once(new Worker(program, { eval: true, execArgv: [] }), 'message'), [levels]);
});

const ENCODINGS = [
  'COMPRESS=LZW',
  'COMPRESS=LZW PREDICTOR=2 ENDIANNESS=BIG BLOCKYSIZE=1',
  'COMPRESS=DEFLATE PREDICTOR=3 TILED=YES BLOCKXSIZE=16 BLOCKYSIZE=16',
  'COMPRESS=ZSTD PREDICTOR=2 BIGTIFF=YES',
  'COMPRESS=PACKBITS',
];

async function encoded(path, samples, width, encoding) {
  await writeFile(path('plain.tif'), tiff({ width, height: samples.length / width, samples }));
  run(
    'gdal_translate',
    '-q',
    encoding.split(' ').flatMap((one) => ['-co', one]),
    path('plain.tif'),
    path('a.tif'),
  );
  return readFile(path('a.tif'));
}

withGdal("GDAL's compressions, predictors and layouts give the same values", async (t) => {
  const path = await scratch(t);
  // Enough noise to fill LZW's table, and then runs.
  const values = seeded(1)
    .floats(30 * 400, 50)
    .fill(3, 9000);
  for (const encoding of ENCODINGS)
    for (const samples of [values, Float64Array.from(values)])
      t.deepEqual((await readImages(await encoded(path, samples, 30, encoding)))[0].data, values, encoding);
});

withGdal('a damaged TIFF is refused or whole, and one that is cut short is refused or right', async (t) => {
  const path = await scratch(t);
  const values = seeded(2).floats(120, 50).fill(3, 60);
  for (const encoding of ENCODINGS)
    await eachDamaged(await encoded(path, values, 10, encoding), 120, async (bytes, isCut) => {
      const [image] = await readImages(bytes).catch((error) => [isRefusal(t, error, 'image 0')]);
      if (image) t.is(image.data.length, image.width * image.height);
      if (image && isCut) t.deepEqual(image.data, values);
    });
});
