import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { deflateSync } from 'node:zlib';
import test from 'ava';
import * as zarr from 'zarrita';
import { readField } from 'sparse-frame';
import { readNetcdf } from '../../../dist/fields/io/netcdf/read.js';
import { eachDamaged, isRefusal } from '../../support/damage.js';
import { counting } from '../../support/fields.js';
import { scratch } from '../../support/images.js';
import { ncgenAll, onGrid } from '../../support/netcdf.js';
import { run, withGdal } from '../../support/tiff.js';

async function storeOf(t, files) {
  const path = await scratch(t);
  for (const [name, content] of Object.entries(files)) {
    await mkdir(dirname(path('a.zarr', name)), { recursive: true });
    await writeFile(
      path('a.zarr', name),
      typeof content === 'string' || ArrayBuffer.isView(content) ? content : JSON.stringify(content),
    );
  }
  return path('a.zarr');
}

const array = (more) => ({
  zarr_format: 2,
  order: 'C',
  compressor: null,
  filters: null,
  fill_value: null,
  ...more,
});
const sst = array({
  shape: [2, 2, 3],
  chunks: [1, 2, 2],
  dtype: '>i2',
  order: 'F',
  fill_value: -9,
  compressor: { id: 'zlib' },
});
const chunk = (...values) => deflateSync(Buffer.from(Int16Array.from(values).buffer).swap16());

/** As xarray writes version 2, with Python's bare NaN. The last chunk holds only gaps, and so is not written. */
const VERSION_2 = {
  '.zgroup': { zarr_format: 2 },
  'time/.zarray': array({ shape: [2], chunks: [2], dtype: '<M8[s]', fill_value: 0 }),
  'time/.zattrs': { _ARRAY_DIMENSIONS: ['time'] },
  'time/0': BigInt64Array.of(0n, 86400n),
  'sst/.zarray': sst,
  'sst/.zattrs':
    '{"_ARRAY_DIMENSIONS": ["time", "y", "x"], "scale_factor": 0.5, "valid_max": 4.0, "note": "NaN", "odd": NaN}',
  'sst/0.0.0': chunk(0, 3, 1, 4),
  'sst/0.0.1': chunk(2, -9, 0, 0),
  'sst/1.0.0': chunk(6, 9, 7, 8),
};

/** Version 3, in a group, as zarrita writes it. xarray gives a float's fill value as a double in base64. */
async function version3(compressor) {
  const files = new Map();
  const root = zarr.root(files);
  for (const group of ['', 'ocean']) await zarr.create(root.resolve(group));
  const own = await zarr.create(root.resolve('ocean/sst'), {
    shape: [2, 8, 8],
    chunkShape: [2, 8, 8],
    dtype: 'float32',
    fillValue: 0,
    dimensionNames: ['time', 'y', 'x'],
    codecs: [{ name: 'bytes', configuration: { endian: 'little' } }, compressor],
    attributes: { _FillValue: Buffer.from(Float64Array.of(3).buffer).toString('base64') },
  });
  await zarr.set(own, null, { data: Float32Array.from(counting(128)), shape: [2, 8, 8], stride: [64, 8, 1] });
  return Object.fromEntries(files);
}

const COMPRESSORS = [
  { name: 'zstd', configuration: { level: 1 } },
  { name: 'blosc', configuration: { cname: 'lz4', clevel: 5, shuffle: 1, blocksize: 0 } },
];

// These are made first, since reading a store leaves zarrita unable to write one.
const VERSION_3 = await Promise.all(COMPRESSORS.map(version3));

test('a store of version 2 is read, with its order, packing, dates and gaps', async (t) => {
  t.like(await readField(await storeOf(t, VERSION_2)), {
    data: Float64Array.of(0, 0.5, 1, 1.5, 2, NaN, 3, 3.5, NaN, NaN, 4, NaN),
    times: Float64Array.of(0, 86400),
    timeUnits: 's since 1970-01-01',
  });
});

test('a store of version 3 is read', async (t) => {
  for (const files of VERSION_3)
    t.deepEqual([...(await readField(await storeOf(t, files))).data], counting(128).with(3, NaN));
});

withGdal('a store that GDAL makes of a NetCDF file is read as that file is', async (t) => {
  const path = await scratch(t);
  const body = onGrid(
    'time = 2;',
    'double time(time); time:units = "days since 2020-01-01"; float v(time, lat, lon); v:_FillValue = -9.f;',
    'time = 3, 4; v = 1, 2, 3, _, 5, 6, 7, 8;',
  );
  const [file] = ncgenAll(path, [body]);
  run('gdalmdimtranslate', '-q', '-of', 'Zarr', '-co', 'ARRAY:COMPRESS=GZIP', file, path('a.zarr'));
  const { data, grid, times, timeUnits } = await readField(file);
  t.like(await readField(path('a.zarr')), { data, grid, times, timeUnits });
});

test('a store past a limit, or that cannot be read, is refused with the cause', async (t) => {
  for (const [changes, message] of [
    [{ chunks: [1, 2 ** 15, 2 ** 15] }, /past the limit of 1073741824/],
    [{ shape: [2, 2000, 2000], chunks: [1, 1, 1] }, /8000000 chunks at once, past the limit/],
    [{ shape: [2, 2 ** 20, 2 ** 20] }, /values, past the limit/],
    [{ chunks: [1, 2, 3] }, /cut short/],
    [{ compressor: { id: 'lzma' } }, /lzma/],
  ])
    await t.throwsAsync(
      readField(await storeOf(t, { ...VERSION_2, 'sst/.zarray': { ...sst, ...changes } })),
      { message },
    );
  await t.throwsAsync(readField(`${await storeOf(t, VERSION_2)}/sst`), { message: /Name the store/ });
});

test('a damaged store is refused or whole, and one that is cut short is refused', async (t) => {
  const targets = ['sst/.zarray', 'sst/.zattrs', 'sst/0.0.0', 'time/.zarray'].map((name) => [
    VERSION_2,
    name,
  ]);
  for (const files of VERSION_3) targets.push([files, 'ocean/sst/c/0/0/0']);
  targets.push([targets.at(-1)[0], 'ocean/sst/zarr.json']);
  for (const [files, name] of targets) {
    const store = await storeOf(t, files);
    await eachDamaged(await readFile(`${store}/${name}`), 60, async (bytes, isCut) => {
      await writeFile(`${store}/${name}`, bytes);
      const request = { paths: [store], variables: [], errorVariables: [], tests: [] };
      const [field] = await readNetcdf(request, () => undefined).catch((error) => [
        isRefusal(t, error, 'a.zarr'),
      ]);
      if (field)
        t.true(
          !isCut && field.data.length === field.times.length * field.grid.x.length * field.grid.y.length,
          name,
        );
    });
  }
});
