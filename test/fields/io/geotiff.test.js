// GeoTIFFs in and out. GDAL is the judge of what a file holds, and of where it lies.
import { execFileSync } from 'node:child_process';
import { mkdir, readdir, writeFile } from 'node:fs/promises';
import test from 'ava';
import { fill, readField, writeField } from 'sparse-frame';
import { readNetcdf } from '../../../dist/fields/io/netcdf/read.js';
import { eachDamaged, isRefusal } from '../../support/damage.js';
import { counting } from '../../support/fields.js';
import { scratch } from '../../support/images.js';
import { ncgenAll, onGrid, withNetcdf } from '../../support/netcdf.js';
import { inDegrees, run, tiff, withGdal } from '../../support/tiff.js';

const notes = (...items) =>
  `<GDALMetadata>${items.map(([name, text, band = 0]) => `<Item name="${name}" sample="${band}">${text}</Item>`).join('')}</GDALMetadata>`;
const raster = (samples, tags) =>
  tiff({ width: 3, height: 2, samples, tags: { ...inDegrees(10, 50, 0.5), ...tags } });
const packed = (first) =>
  raster(Int16Array.from(counting(6, first)).with(1, -1), {
    42113: '-1',
    42112: notes(['SCALE', 0.5], ['OFFSET', 100], ['UNITTYPE', 'K']),
  });
const asFilled = ({ name, data }) => ({
  variables: [{ name, mean: data, standardError: data, flags: new Int8Array(data.length) }],
});

async function folderOf(t, files) {
  const path = await scratch(t);
  await mkdir(path('in'));
  for (const [name, bytes] of Object.entries(files)) await writeFile(path('in', name), bytes);
  return path;
}

test('a folder of dated GeoTIFFs is a field, unpacked and in order of time', async (t) => {
  const path = await folderOf(t, {
    'a_1970-01-03.tif': packed(10),
    'b_19700102.TIF': packed(0),
    'a.tif.aux.xml': '',
  });
  t.like(await readField(path('in')), {
    units: 'K',
    times: Float64Array.of(1, 2),
    grid: { x: Float64Array.of(10.25, 10.75, 11.25), y: Float64Array.of(49.75, 49.25), geographic: true },
    data: Float64Array.of(100, NaN, 101, 101.5, 102, 102.5, 105, NaN, 106, 106.5, 107, 107.5),
  });
  t.deepEqual(
    [...(await readField(path('in'), { region: [10.5, 49, 12, 49.5] })).data],
    [102, 102.5, 107, 107.5],
  );
  await writeFile(path('in', 'undated.tif'), packed(0));
  await t.throwsAsync(readField(path('in')), { message: /undated.tif has no times, and no date/ });
});

test('bands are steps if they are dated and variables if not, and alpha marks gaps', async (t) => {
  const samples = Uint16Array.from(counting(6).flatMap((i) => [i, 65535 - i, i]));
  const described = (...names) =>
    raster(samples, { 338: [0, 2], 42112: notes(...names.map((name, band) => ['DESCRIPTION', name, band])) });
  const path = await folderOf(t, {
    'dated.tif': described('1970_01_05_NDVI', '1970_01_02_NDVI'),
    'named.tif': described('red', 'near infrared'),
  });
  t.like(await readField(path('in', 'dated.tif')), {
    times: Float64Array.of(1, 4),
    data: Float64Array.of(NaN, ...counting(5, 65534, -1), NaN, 1, 2, 3, 4, 5),
  });
  await t.throwsAsync(readField(path('in', 'named.tif')), { message: /Choose from red, near_infrared/ });
});

test('a rotated GeoTIFF, or a huge one, is refused', async (t) => {
  const matrix = Float64Array.of(1, 0.2, 0, 10, 0.2, -1, 0, 50, 0, 0, 0, 0, 0, 0, 0, 1);
  const path = await folderOf(t, {
    'a.tif': raster(new Uint8Array(6), { 34264: matrix }),
    'b.tif': raster(new Uint8Array(6), { 256: 2 ** 30 }),
  });
  await t.throwsAsync(readField(path('in', 'a.tif')), { message: /rotated.*gdalwarp/ });
  await t.throwsAsync(readField(path('in', 'b.tif')), { code: 'ERR_LIMIT' });
});

test('a TIFF that is not placed keeps its rows in order, unless a file beside it says more', async (t) => {
  const path = await folderOf(t, {
    'a.tif': tiff({ width: 3, height: 2, samples: Float32Array.from(counting(6)) }),
  });
  const field = await readField(path('in'));
  await writeField(asFilled(field), field, path('out.tif'));
  t.deepEqual((await readField(path('out.tif'))).data, field.data);
  for (const [name, text] of [
    ['a.tfw', '1\n0\n0\n-1\n5\n5\n'],
    ['a.tif.aux.xml', '<NoDataValue>0</NoDataValue>'],
  ]) {
    await writeFile(path('in', name), text);
    await t.throwsAsync(readField(path('in')), { message: RegExp(`${name}.*gdal_translate`) });
  }
});

test('a damaged GeoTIFF is refused or whole, and one that is cut short is refused', async (t) => {
  const path = (await scratch(t))('bad.tif');
  await eachDamaged(packed(0), 400, async (bytes, isCut) => {
    await writeFile(path, bytes);
    const request = { paths: [path], variables: [], errorVariables: [], tests: [] };
    const [field] = await readNetcdf(request, () => undefined).catch((error) => [
      isRefusal(t, error, 'bad.tif'),
    ]);
    if (field) t.true(!isCut && field.data.length === field.grid.x.length * field.grid.y.length);
  });
});

withNetcdf('a mask and a covariate may be GeoTIFFs, whose rows run the other way', async (t) => {
  const path = await folderOf(t, {
    'height.tif': tiff({
      width: 2,
      height: 2,
      samples: Uint8Array.of(3, 4, 0, 2),
      tags: inDegrees(9.5, 1.5, 1),
    }),
  });
  const map = path('in', 'height.tif');
  const expected = Float32Array.of(0, 2, 3, 4);
  t.like(await readField(ncgenAll(path, [onGrid('', 'float v(lat, lon);')]), { mask: map, covariate: map }), {
    mask: expected,
    covariates: { height: expected },
  });
});

/** The longitude and latitude of a raster's corners, to about a metre. */
function cornersOf(name) {
  const [ring] = JSON.parse(run('gdalinfo', '-json', name)).wgs84Extent.coordinates;
  return ring.flat().map((degrees) => degrees.toFixed(5));
}

for (const projection of [
  'EPSG:32733',
  'EPSG:3035',
  '+proj=sinu +R=6371007.181',
  '+proj=lcc +lat_1=25 +lat_2=45 +lat_0=30 +lon_0=-95 +R=6371229',
  '+proj=stere +lat_0=-90 +lat_ts=-70 +lon_0=10 +a=6378273 +b=6356889.449',
]) {
  withGdal(`${projection} stays in place from either format to either`, async (t) => {
    const path = await folderOf(t, { 'plain.tif': packed(0) });
    run(
      'gdal_translate',
      '-q',
      '-a_srs',
      projection,
      '-a_ullr',
      4e5,
      9e5,
      4.3e5,
      8.8e5,
      path('in', 'plain.tif'),
      path('a.tif'),
    );
    // GDAL warns that it knows no CF name for some of these.
    execFileSync('gdal_translate', [path('a.tif'), path('a.nc')], { stdio: 'ignore' });
    const expected = cornersOf(path('a.tif'));
    for (const input of ['a.tif', 'a.nc']) {
      const field = await readField(path(input));
      for (const output of ['out.tif', 'out.nc']) await writeField(asFilled(field), field, path(output));
      t.deepEqual(cornersOf(path('out.tif')), expected, input);
      t.deepEqual(cornersOf(`NETCDF:${path('out.nc')}:${field.name}`), expected, input);
    }
  });
}

withGdal('a GeoTIFF that is written has its dates, its units and north at the top', async (t) => {
  const path = await scratch(t);
  const grid = { x: [10, 11], y: [0, 1], geographic: true };
  const field = {
    name: 'v',
    units: '<&>',
    grid,
    times: [0, 1.5],
    timeUnits: 'days since 2020-02-28',
    data: Float32Array.from(counting(8)),
  };
  await writeField(asFilled(field), field, path('out.tif'));
  const { bands, geoTransform } = JSON.parse(run('gdalinfo', '-json', path('out.tif')));
  t.deepEqual(geoTransform, [9.5, 1, 0, 1.5, 0, -1]);
  t.deepEqual(
    bands.map(({ description, unit }) => [description, unit]),
    [
      ['2020-02-28', '<&>'],
      ['2020-02-29T12:00:00', '<&>'],
    ],
  );
  t.is(run('gdallocationinfo', '-valonly', '-wgs84', path('out.tif'), 11, 1), '3\n7\n');
  t.deepEqual((await readdir(path())).sort(), ['out.tif', 'out_flag.tif', 'out_standard_error.tif']);
  const uneven = { ...field, grid: { x: [0, 1, 5, 6], y: [0] } };
  await t.throwsAsync(writeField(asFilled(uneven), uneven, path('b.tif')), { message: /not evenly spaced/ });
});

test('fill turns a folder of GeoTIFFs into another, and never writes among its inputs', async (t) => {
  const day = (step) => raster(Float32Array.from(counting(6, step)).with(step, NaN));
  const path = await folderOf(
    t,
    Object.fromEntries(counting(5).map((step) => [`value_2020-01-0${step + 1}.tif`, day(step)])),
  );
  const options = { onWarning: () => undefined, threads: 1 };
  await t.throwsAsync(fill(path('in'), { ...options, output: `${path('in')}/` }), {
    message: /holds an input/,
  });
  await fill(path('in'), { ...options, output: `${path('out')}/` });
  t.deepEqual(await readdir(path('out')), await readdir(path('in')));
  const [before, after] = await Promise.all(['in', 'out'].map((name) => readField(path(name))));
  t.like(after, { times: before.times, grid: before.grid });
  t.true(
    after.data.every((value, i) =>
      Number.isNaN(before.data[i]) ? Number.isFinite(value) : value === before.data[i],
    ),
  );
});
