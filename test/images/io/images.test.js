import { mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { basename } from 'node:path';
import test from 'ava';
import { encode as encodeBmp } from 'bmp-ts';
import fc from 'fast-check';
import sharp from 'sharp';
import { openImages, readImages, writeImages } from 'sparse-frame';
import { resize } from '../../../dist/images/kernels/resize.js';
import { scratch, shapes } from '../../support/images.js';
import { close } from '../../support/numbers.js';

const [{ data, width, height }] = shapes('ring', 1, { width: 23, height: 18 });
const picture = data.map((value, i) => value + (i % width));
const fine = Uint16Array.from(picture, (value, i) => value * 257 + (i % 100));
const raw = (samples, channels = 1) => sharp(samples, { raw: { width, height, channels } });
const grey = () => raw(Uint8Array.from(picture));
const read = async (bytes) => (await readImages(await bytes))[0];
const pnm = (header, body) => Buffer.concat([Buffer.from(header), Buffer.from(body)]);

function npy(descr, shape, values, fortran = 'False') {
  const header =
    `{'descr': '${descr}', 'fortran_order': ${fortran}, 'shape': (${shape}), }`.padEnd(117) + '\n';
  return Buffer.concat([
    Buffer.from('\x93NUMPY\x01\x00\x76\x00' + header, 'latin1'),
    Buffer.from(values.buffer),
  ]);
}

function floatTiff(values) {
  const tags = {
    256: width,
    257: height,
    258: 32,
    259: 1,
    262: 1,
    273: 136,
    277: 1,
    278: height,
    279: values.byteLength,
    339: 3,
  };
  const header = Buffer.alloc(136);
  header.write('II*\0\x08\0\0\0\x0a\0', 'latin1');
  Object.entries(tags).forEach(([tag, value], i) => {
    [Number(tag) + (4 << 16), 1, value].forEach((word, j) => header.writeUInt32LE(word, 10 + 12 * i + 4 * j));
  });
  return Buffer.concat([header, Buffer.from(values.buffer)]);
}

const eightBit = {
  'grey PNG': () => grey().toColourspace('b-w').png().toBuffer(),
  'RGB PNG': () => grey().png().toBuffer(),
  'lossless WebP': () => grey().webp({ lossless: true }).toBuffer(),
  'LZW TIFF': () => grey().tiff({ compression: 'lzw' }).toBuffer(),
  'binary PGM': () => pnm(`P5 ${width} ${height} 255\n`, Uint8Array.from(picture)),
  'text PGM with comments and CRLF': () =>
    pnm(`P2\r\n# made by hand\r\n${width} ${height} # size\r\n255\r\n`, picture.join(' \r\n')),
  'binary PPM': () =>
    pnm(
      `P6\n${width} ${height}\n255\n`,
      [...picture].flatMap((value) => [value, value, value]),
    ),
  BMP: () =>
    encodeBmp({
      width,
      height,
      bitPP: 24,
      data: Buffer.from([...picture].flatMap((value) => [0, value, value, value])),
    }).data,
  'two-dimensional .npy': () => npy('<f8', [height, width], Float64Array.from(picture)),
  '.npy of 64-bit integers': () => npy('<i8', [1, height, width], BigInt64Array.from(picture, BigInt)),
  '.npy in Fortran order': () =>
    npy(
      '<f4',
      [1, height, width],
      picture.map((_, i) => picture[(i % height) * width + Math.floor(i / height)]),
      'True',
    ),
};
for (const [format, make] of Object.entries(eightBit)) {
  test(`${format} gives the picture`, async (t) =>
    t.like(await read(make()), { width, height, data: picture }));
}

const deep = {
  PNG: () => raw(fine).toColourspace('grey16').png().toBuffer(),
  'RGB PNG': () => raw(fine).toColourspace('rgb16').png().toBuffer(),
  TIFF: () => raw(fine).toColourspace('grey16').tiff({ compression: 'lzw' }).toBuffer(),
  PGM: () => pnm(`P5 ${width} ${height} 65535\n`, Buffer.from(fine.slice().buffer).swap16()),
};
for (const [format, make] of Object.entries(deep)) {
  test(`16-bit ${format} keeps its depth`, async (t) =>
    close(
      t,
      (await read(make())).data,
      Array.from(fine, (value) => value / 257),
      1e-6,
    ));
}

test('12 bits in 16, and a float TIFF, keep their depth', async (t) => {
  const twelve = fine.map((value) => value >> 4);
  close(
    t,
    (await read(raw(twelve).toColourspace('grey16').png().toBuffer())).data,
    Array.from(twelve, (value) => value / 257),
    1e-6,
  );
  const floats = picture.map((value) => value / 300 - 0.2);
  close(t, (await read(floatTiff(floats))).data, floats, 1e-7);
});

test('an EXIF rotation is undone', async (t) => {
  const turned = await grey().rotate(270).png().toBuffer();
  t.like(await read(sharp(turned).withMetadata({ orientation: 6 }).png().toBuffer()), {
    width,
    height,
    data: picture,
  });
});

test('colour becomes luma, and transparency white', async (t) => {
  const pixels = Uint8Array.of(255, 0, 0, 255, 0, 0, 0, 0, 0, 0, 0, 51);
  const image = sharp(pixels, { raw: { width: 3, height: 1, channels: 4 } });
  close(t, (await read(image.png().toBuffer())).data, [0.299 * 255, 255, 204], 1e-6);
  const greyAlpha = sharp(Uint8Array.of(10, 255, 10, 0), { raw: { width: 2, height: 1, channels: 2 } });
  close(t, (await read(greyAlpha.toColourspace('b-w').png().toBuffer())).data, [10, 255], 1e-6);
});

test('a folder is read in order of name, without its clutter', async (t) => {
  const path = await scratch(t);
  const jpeg = await grey().jpeg().toBuffer();
  for (const name of ['c é.JPG', 'a.jpeg', 'b.png']) await writeFile(path(name), jpeg);
  for (const name of ['.DS_Store', '._a.jpg', 'Thumbs.db', 'notes.txt', 'phone.HEIC'])
    await writeFile(path(name), 'x');
  await mkdir(path('folder.png'));
  const warnings = [];
  const images = await readImages([path(), path('a.jpeg')], {
    onWarning: (message) => warnings.push(message),
  });
  t.deepEqual(
    images.map(({ name }) => basename(name)),
    ['a.jpeg', 'b.png', 'c é.JPG', 'a.jpeg'],
  );
  t.regex(warnings.join(), /skipped 1 file.*phone.HEIC/);
  await t.throwsAsync(readImages(path('folder.png')), { message: /holds no PNG/ });
  await t.throwsAsync(readImages(path('missing')), {
    message: /cannot read .*missing: no such file or folder/,
  });
});

test('a truncated image is named and refused', async (t) => {
  const path = await scratch(t);
  const makers = {
    ...eightBit,
    JPEG: () => grey().resize(200).jpeg().toBuffer(),
    empty: () => Buffer.alloc(0),
  };
  for (const [format, make] of Object.entries(makers)) {
    const bytes = await make();
    await writeFile(path('cut.img'), bytes.subarray(0, Math.floor(bytes.length * 0.7)));
    await t.throwsAsync(readImages(path('cut.img')), { message: /cut.img is not a readable image/ }, format);
  }
});

test('an altered or truncated file gives an error that names it, or a whole image', async (t) => {
  const files = await Promise.all(Object.values(eightBit).map((encode) => encode()));
  const property = fc.asyncProperty(
    fc.constantFrom(...files),
    fc.nat(130),
    fc.option(fc.oneof(fc.constantFrom(...Buffer.from('09 #\n(,-eU')), fc.nat(255))),
    (bytes, at, byte) =>
      readImages(byte === null ? bytes.subarray(0, at) : new Uint8Array(bytes).fill(byte, at, at + 1)).then(
        (images) => images.every((image) => image.data.length === image.width * image.height),
        (error) => error.message.includes('image 0'),
      ),
  );
  await t.notThrowsAsync(fc.assert(property, { seed: 1, numRuns: 1500 }));
});

test('an image past the limit is refused from its header, and a large one is decoded only when asked', async (t) => {
  const png = (side) =>
    sharp({ create: { width: side, height: side, channels: 3, background: 'white' } })
      .png()
      .toBuffer();
  await t.throwsAsync(readImages(await png(8200)), { message: /8200x8200, past the limit/ });
  const [lazy] = await openImages(await png(300));
  t.false('data' in lazy);
  t.deepEqual(await lazy.load(), new Float32Array(90_000).fill(255));
});

test('resizing keeps a smooth picture in place, at any range', async (t) => {
  const wave = (w, h) =>
    Float32Array.from(
      { length: w * h },
      (_, i) =>
        1e-3 *
        Math.cos((2 * Math.PI * ((i % w) + 0.5)) / w) *
        Math.cos((Math.PI * (Math.floor(i / w) + 0.5)) / h),
    );
  for (const [w, h] of [
    [21, 15],
    [100, 77],
  ])
    close(
      t,
      await resize(wave(60, 40), { width: 60, height: 40 }, { width: w, height: h }),
      wave(w, h),
      0.06,
    );
});

test('written images read back, and a failed write leaves nothing', async (t) => {
  const path = await scratch(t);
  const image = { name: 'ring', width, height, data: picture };
  const signed = { ...image, data: picture.map((value) => value / 7 - 20) };
  await writeImages([image, signed], path('a.npy'));
  t.deepEqual(
    (await readImages(path('a.npy'))).map((each) => each.data),
    [picture, signed.data],
  );
  await writeImages([image], path('a.PNG'));
  t.deepEqual((await read(readFile(path('a.PNG')))).data, picture);
  await writeImages([image, signed, image], path('sheet.png'));
  t.like(await read(readFile(path('sheet.png'))), { width: 2 * width + 2, height: 2 * height + 2 });

  await mkdir(path('taken.png'));
  await t.throwsAsync(writeImages([image], path('taken.png')), { message: /cannot write .*taken.png/ });
  await t.throwsAsync(writeImages([image], path('a.gif')), { message: /ends in .png or .npy/ });
  t.deepEqual((await readdir(path())).sort(), ['a.PNG', 'a.npy', 'sheet.png', 'taken.png']);
});
