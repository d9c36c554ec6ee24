// BMPs, arrays and JPEGs in their less usual forms, and files with less usual names.
import { mkdir, writeFile } from 'node:fs/promises';
import { basename } from 'node:path';
import test from 'ava';
import sharp from 'sharp';
import { readImages } from 'sparse-frame';
import { eachDamaged, isRefusal } from '../../support/damage.js';
import { counting } from '../../support/fields.js';
import { scratch } from '../../support/images.js';
import { close, seeded } from '../../support/numbers.js';

const luma = (red, green, blue) => 0.299 * red + 0.587 * green + 0.114 * blue;
const greyOf = async (bytes) => (await readImages(bytes)).flatMap(({ data }) => [...data]);

/** Two pixels wide. */
function bmp(pixels, { header = 40, masks = [], topDown = false }) {
  const start = 14 + header + (header === 40 ? 4 * masks.length : 0);
  const bytes = Buffer.concat([Buffer.from('BM'), Buffer.alloc(start - 2), Buffer.from(pixels.buffer)]);
  const height = (pixels.length / 2) * (topDown ? -1 : 1);
  const words = [start, header, 2, height, 1 + 2 ** 19 * pixels.BYTES_PER_ELEMENT, masks.length && 3];
  words.forEach((word, i) => bytes.writeInt32LE(word, 10 + 4 * i));
  masks.forEach((mask, i) => bytes.writeUInt32LE(mask, 54 + 4 * i));
  return bytes;
}

const ARGB = [0xff0000, 0xff00, 0xff, 0xff000000];
const BMPS = {
  '5-6-5 bits': [
    bmp(Uint16Array.of(0xffff, 0xf800), { masks: [0xf800, 0x7e0, 0x1f] }),
    [255, luma(255, 0, 0)],
  ],
  '5-5-5 bits, bottom row first': [
    bmp(Uint16Array.of(0, 0, 0x7fff, 0x3e0), {}),
    [255, luma(0, 255, 0), 0, 0],
  ],
  'a version 5 header without masks': [
    bmp(Uint32Array.of(0x102030, 0xff, 0, 0), { header: 124, topDown: true }),
    [luma(16, 32, 48), luma(0, 0, 255), 0, 0],
  ],
  alpha: [bmp(Uint32Array.of(0xff102030, 0x33000000), { header: 124, masks: ARGB }), [luma(16, 32, 48), 204]],
  'alpha that is never set': [
    bmp(Uint32Array.of(0x102030, 0), { header: 108, masks: ARGB }),
    [luma(16, 32, 48), 0],
  ],
};
for (const [name, [bytes, expected]] of Object.entries(BMPS))
  test(`a BMP with ${name} is read`, async (t) => close(t, await greyOf(bytes), expected, 1e-6));

function npy(type, shape, body) {
  const header = `{'descr': '${type}', 'fortran_order': False, 'shape': (${shape}), }`.padEnd(117);
  return Buffer.concat([Buffer.from(`\x93NUMPY\x01\0\x76\0${header}\n`, 'latin1'), Buffer.from(body.buffer)]);
}

const plane = counting(30);
const colours = plane.map((i) => [i, 2 * i, 255 - i]);
const lumas = colours.map((colour) => luma(...colour));
const bigEndian = new Uint8Array(Buffer.from(Float32Array.from(plane).buffer).swap32());
const ARRAYS = {
  'big-endian floats': [npy('>f4', [5, 6], bigEndian), plane],
  booleans: [
    npy(
      '|b1',
      [5, 6],
      Uint8Array.from(plane, (i) => i % 2),
    ),
    plane.map((i) => i % 2),
  ],
  'count x height x width x 1': [npy('|u1', [2, 5, 6, 1], Uint8Array.from(counting(60))), counting(60)],
  'height x width x 3': [npy('|u1', [5, 6, 3], Uint8Array.from(colours.flat())), lumas],
  'count x 3 x height x width': [
    npy('|u1', [1, 3, 5, 6], Uint8Array.from([0, 1, 2].flatMap((c) => colours.map((colour) => colour[c])))),
    lumas,
  ],
  'floats with alpha': [
    npy('<f4', [5, 6, 4], Float32Array.from(plane.flatMap((i) => [0.5, 0.5, 0.5, i % 2]))),
    plane.map((i) => (i % 2 ? 0.5 : 1)),
  ],
};
for (const [name, [bytes, expected]] of Object.entries(ARRAYS)) {
  test(`an array of ${name} is read, and its bytes are left as they were`, async (t) => {
    const before = Buffer.from(bytes);
    t.like((await readImages(bytes))[0], { width: 6, height: 5 });
    close(t, await greyOf(bytes), expected, 1e-6);
    t.deepEqual(bytes, before);
  });
}

test('an array keeps its colour, and one that could be read two ways is refused', async (t) => {
  t.is((await readImages(ARRAYS['height x width x 3'][0]))[0].chroma.length, 60);
  await t.throwsAsync(readImages(npy('|u1', [1, 3, 9, 3], new Uint8Array(81))), {
    message: /second or last/,
  });
});

test('a damaged BMP or array is refused or whole', async (t) => {
  for (const [whole] of [
    BMPS.alpha,
    BMPS['5-6-5 bits'],
    ARRAYS['big-endian floats'],
    ARRAYS['height x width x 3'],
  ])
    await eachDamaged(whole, 150, async (bytes, isCut) => {
      const [image] = await readImages(bytes).catch((error) => [isRefusal(t, error, 'image 0')]);
      if (image) t.true(!isCut && image.data.length === image.width * image.height);
    });
});

test("a JPEG's harmless quirks are passed over, and lost pixels are not", async (t) => {
  const noise = Uint8Array.from(seeded(1).floats(64 * 64, 30), (value) => 128 + value);
  const clean = await sharp(noise, { raw: { width: 64, height: 64, channels: 1 } })
    .jpeg()
    .toBuffer();
  const scan = clean.indexOf('\xff\xda', 0, 'latin1');
  const padded = Buffer.concat([clean.subarray(0, scan), Buffer.from([1, 2]), clean.subarray(scan)]);
  // Some phones write zero for the last coefficient of the scan.
  const zeroed = Uint8Array.from(clean).with(scan + clean.readUInt16BE(scan + 2), 0);
  const withSegment = (marker, text) =>
    Buffer.concat([
      clean.subarray(0, 2),
      Buffer.from([0xff, marker, 0, text.length + 2]),
      Buffer.from(text, 'latin1'),
      clean.subarray(2),
    ]);
  const futureJfif = withSegment(0xe0, 'JFIF\0\x07\0\0\0\x01\0\x01\0\0');
  const brokenProfile = withSegment(0xe2, 'ICC_PROFILE\0\x05\x02junk');
  const trailed = Buffer.concat([clean.subarray(0, -2), Buffer.alloc(40, 1), clean.subarray(-2)]);
  const expected = await greyOf(clean);
  for (const bytes of [padded, zeroed, futureJfif, brokenProfile, trailed]) {
    t.deepEqual(await greyOf(bytes), expected);
    await t.throwsAsync(readImages(bytes.subarray(0, -400)), { code: 'ERR_INPUT' });
  }
  await t.throwsAsync(readImages(Buffer.concat([clean.subarray(0, -400), clean.subarray(-2)])), {
    code: 'ERR_INPUT',
  });
});

test('whether a JPEG is read does not depend on the files that are decoded beside it', async (t) => {
  const clean = await sharp(Uint8Array.from(counting(64 * 64, 0, 7)), {
    raw: { width: 64, height: 64, channels: 1 },
  })
    .jpeg()
    .toBuffer();
  const scan = clean.indexOf('\xff\xda', 0, 'latin1');
  const quirky = Uint8Array.from(clean).with(scan + clean.readUInt16BE(scan + 2), 0);
  const damaged = Buffer.concat([clean.subarray(0, -200), clean.subarray(-2)]);
  const files = Array(200).fill([clean, quirky, damaged]).flat();
  const outcomes = await Promise.allSettled(files.map((bytes) => readImages(bytes)));
  t.deepEqual(
    outcomes.map(({ status }) => status),
    files.map((bytes) => (bytes === damaged ? 'rejected' : 'fulfilled')),
  );
});

test("an animation's other frames are not dropped in silence", async (t) => {
  const frames = sharp(Uint8Array.from(counting(32, 0, 8)), {
    raw: { width: 4, height: 8, channels: 1, pageHeight: 4 },
  });
  const warnings = [];
  await readImages(await frames.gif().toBuffer(), { onWarning: (text) => warnings.push(text) });
  t.regex(warnings.join(), /has 2 frames/);
});

test('names in Latin-1 are read, from a folder and as the command line spells them', async (t) => {
  const path = await scratch(t);
  const onDisk = (name) => Buffer.concat([Buffer.from(path()), Buffer.from(`/${name}`, 'latin1')]);
  await mkdir(onDisk('été'));
  await writeFile(onDisk('été/café.bmp'), BMPS.alpha[0]);
  t.deepEqual(
    (await readImages(path('été'))).map(({ name }) => basename(name)),
    ['café.bmp'],
  );
  t.is((await readImages(path('\uFFFDt\uFFFD', 'caf\uFFFD.bmp'))).length, 1);
  await t.throwsAsync(readImages(path('été', 'thé.bmp')), { code: 'ERR_FILE_NOT_FOUND' });
});
