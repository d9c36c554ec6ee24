// Which variable is read, where its cells are, and which of its values are data.
import { rename, writeFile } from 'node:fs/promises';
import test from 'ava';
import h5 from 'h5wasm/node';
import { listLevels, readField } from 'sparse-frame';
import { counting } from '../../support/fields.js';
import { scratch } from '../../support/images.js';
import { ncgenAll, onGrid, withNetcdf } from '../../support/netcdf.js';

const GAP = NaN;
const fileOf = async (t, body) => ncgenAll(await scratch(t), [body])[0];
const valuesOf = async (path, options) => [...(await readField(path, options)).data];

withNetcdf('a variable in a group has the coordinates of that group, and those above it', async (t) => {
  const group = (name, lat) =>
    `group: ${name} { dimensions: lat = 2; variables: float lat(lat); float sst(lat, lon); float ${name}_wind(lat, lon); data: lat = ${lat}; }`;
  const path = await fileOf(
    t,
    `dimensions: lon = 2; variables: float lon(lon); data: lon = 5, 6; ${group('north', '50, 51')} ${group('south', '-51, -50')}`,
  );
  for (const variable of ['south_wind', 'south/sst', '/south/sst'])
    t.deepEqual((await readField(path, { variable })).grid, {
      x: Float64Array.of(5, 6),
      y: Float64Array.of(-51, -50),
      geographic: true,
    });
  await t.throwsAsync(readField(path, { variable: 'sst' }), {
    message: /Choose from north\/sst, south\/sst/,
  });
});

const swath = (time, lat) => `dimensions: time = 1; nj = 3; ni = 3;
  variables: int time(time); float lat(nj, ni); float lon(nj, ni); float v(time, nj, ni);
  data: time = ${time}; lat = ${[0, 1, 2, 1, 2, 3, 2, 3, 4].map((step) => lat + step)}; lon = 179, 180, -179, 179, 180, -179, 179, 180, -179; v = ${counting(9)};`;

withNetcdf('files in different places are not joined', async (t) => {
  const polar = (
    time,
    lat,
  ) => `dimensions: time = 1; y = 2; x = 2; variables: int time(time); float v(time, y, x); v:grid_mapping = "crs";
    char crs; crs:grid_mapping_name = "lambert_azimuthal_equal_area"; crs:latitude_of_projection_origin = ${lat}.; data: time = ${time};`;
  for (const [body, message] of [
    [swath, /different latitudes and longitudes/],
    [polar, /different projections/],
  ]) {
    const [first, same, other] = ncgenAll(await scratch(t), [body(0, 60), body(1, 60), body(1, -60)]);
    t.is((await readField([first, same])).times.length, 2);
    await t.throwsAsync(readField([first, other]), { message });
  }
});

withNetcdf('a region of a curvilinear grid is its own cells, across the date line too', async (t) => {
  const path = await fileOf(t, swath(0, 10));
  const field = await readField(path, { region: [179.5, 10.5, -170, 12.5] });
  t.deepEqual([...field.data], [1, 2, 4, GAP]);
  t.deepEqual([...field.metadata.companions.find(({ name }) => name === 'lat').data], [11, 12, 12, 13]);
  await t.throwsAsync(readField(path, { region: [0, 0, 1, 1] }), { message: /holds none of v, which spans/ });
});

withNetcdf('a region may cross a seam that the file holds twice', async (t) => {
  const path = await fileOf(
    t,
    'dimensions: lat = 1; lon = 5; variables: float lat(lat); float lon(lon); float v(lat, lon); data: lat = 0; lon = -180, -90, 0, 90, 180; v = 1, 2, 3, 4, 1;',
  );
  t.like(await readField(path, { region: [90, -1, -90, 1] }), {
    grid: { x: Float64Array.of(90, 180, 270) },
    data: Float32Array.of(4, 1, 2),
  });
});

withNetcdf('the data are told from their flags, their errors and a palette', async (t) => {
  const path = await fileOf(
    t,
    onGrid(
      'rgb = 3; colours = 4;',
      `ubyte ice(lat, lon); ice:scale_factor = 0.01; ice:flag_values = 251UB, 254UB; ice:flag_meanings = "pole_hole land";
       float stdev(lat, lon); ubyte palette(rgb, colours); byte kind(lat, lon); kind:flag_values = 0b, 1b; kind:flag_meanings = "sea lake";`,
      'ice = 0, 50, 251, 254;',
    ),
  );
  t.deepEqual(await valuesOf(path), [0, 0.5, GAP, GAP]);
});

withNetcdf('what was never written is a gap, in any type', async (t) => {
  const path = await fileOf(
    t,
    onGrid('', 'int64 l(lat, lon); uint64 u(lat, lon);', 'l = 1, _, 3, 4; u = 1, 2, _, 4;'),
  );
  t.deepEqual(await valuesOf(path, { variable: 'l' }), [1, GAP, 3, 4]);
  t.deepEqual(await valuesOf(path, { variable: 'u' }), [1, 2, GAP, 4]);
});

test('a last record that was never written is a step of gaps, or no step if it has no time either', async (t) => {
  const path = await scratch(t);
  await h5.ready;
  for (const [times, expected] of [
    [
      [0, 1],
      [1, 2, 3, 4, GAP, GAP, GAP, GAP],
    ],
    [
      [0, NaN],
      [1, 2, 3, 4],
    ],
  ]) {
    const name = path(`${expected.length}.nc`);
    const file = new h5.File(name, 'w');
    const growing = (dataset, data, shape) =>
      file.create_dataset({ name: dataset, data, shape, maxshape: shape.with(0, null), chunks: shape });
    growing('time', Float64Array.from(times), [2]).make_scale('time');
    growing('v', Int8Array.of(1, 2, 3, 4), [1, 2, 2]).attach_scale(0, '/time');
    file.close();
    t.deepEqual(await valuesOf(name), expected);
  }
});

withNetcdf('--keep tests bits and levels by their names', async (t) => {
  const path = await fileOf(
    t,
    onGrid(
      '',
      `float v(lat, lon); short l2p_flags(lat, lon); l2p_flags:flag_masks = 1s, 2s, 4s; l2p_flags:flag_meanings = "microwave land ice";
       byte grade(lat, lon); grade:flag_values = 1b, 2b, 3b; grade:flag_meanings = "bad fair best";`,
      'v = 1, 2, 3, 4; l2p_flags = 0, 3, 5, 6; grade = 3, 2, 1, 3;',
    ),
  );
  for (const [keep, expected] of [
    ['l2p_flags!=land', [1, GAP, 3, GAP]],
    ['land=0', [1, GAP, 3, GAP]],
    ['l2p_flags=ice', [GAP, GAP, 3, 4]],
    ['grade>=fair', [1, 2, GAP, 4]],
    ['v<3', [1, 2, GAP, GAP]],
  ])
    t.deepEqual(await valuesOf(path, { keep }), expected, keep);
  await t.throwsAsync(readField(path, { keep: 'l2p_flags!=cloud' }), {
    message: /It has microwave, land, ice/,
  });
});

withNetcdf("advice on quality comes only from the file's own meanings", async (t) => {
  const adviceOn = async (attributes) => {
    const warnings = [];
    await readField(
      await fileOf(t, onGrid('', `float sst(lat, lon); byte qual_sst(lat, lon); ${attributes}`)),
      { onWarning: (text) => warnings.push(text) },
    );
    return warnings.join();
  };
  t.regex(await adviceOn(''), /has qual_sst, which is not used\.[^\d=]*$/);
  t.regex(
    await adviceOn('qual_sst:flag_values = 0b, 4b; qual_sst:flag_meanings = "best worst";'),
    /--keep 'qual_sst=best'/,
  );
});

withNetcdf('levels are listed and chosen, and a field tells its range and its covariates', async (t) => {
  const path = await fileOf(
    t,
    onGrid(
      'time = 2; depth = 2;',
      `float depth(depth); short v(time, depth, lat, lon); v:scale_factor = 0.5; v:valid_range = 0s, 200s; v:standard_name = "sea_water_salinity";
       float height(lat, lon); float wind(time, lat, lon);`,
      `depth = 0.494025, 10; v = ${counting(16, 0, 2)}; height = 1, 2, 3, 4; wind = ${counting(8)};`,
    ),
  );
  const covariate = ['height', 'wind'];
  t.deepEqual(await listLevels(path, { covariate }), [0.494025, 10]);
  t.like(await readField(path, { level: 10, covariate }), {
    data: Float64Array.of(4, 5, 6, 7, 12, 13, 14, 15),
    level: 10,
    validRange: [0, 100],
    standardName: 'sea_water_salinity',
    covariates: { height: Float32Array.of(1, 2, 3, 4), wind: Float32Array.from(counting(8)) },
  });
  const changing = await fileOf(t, onGrid('time = 2;', 'float wind(time, lat, lon);'));
  await t.throwsAsync(readField(path, { variable: 'wind', covariate: changing }), {
    message: /covariate that changes/,
  });
  await t.throwsAsync(readField(path, { variable: 'v' }), { message: /Choose from 0.494025, 10/ });
  await t.throwsAsync(readField(path, { variable: 'wind', level: 1 }), { message: /wind has no levels/ });
});

withNetcdf('a NetCDF-4 file may have its name in Latin-1', async (t) => {
  const path = await scratch(t);
  const [file] = ncgenAll(path, [onGrid('', 'float v(lat, lon);', 'v = 1, 2, 3, 4;')]);
  await rename(file, Buffer.concat([Buffer.from(path()), Buffer.from('/été.nc', 'latin1')]));
  t.deepEqual(await valuesOf(path()), [1, 2, 3, 4]);
});

test('GRIB, HDF4 and what else a download may be are refused by name', async (t) => {
  const path = await scratch(t);
  for (const [start, message] of [
    ['GRIB\0\0\0\x02', /GRIB.*cdo -f nc4 copy/],
    ['HTXA50 KWBC 010000\r\r\nGRIB\0\x01\x20\x01', /GRIB.*cdo/],
    ['\x0e\x03\x13\x01', /HDF4.*gdal_translate/],
    ['PK\x03\x04', /Unpack it/],
    ['<!DOCTYPE html>', /web page/],
  ]) {
    await writeFile(path('a.grb'), start, 'latin1');
    await t.throwsAsync(readField(path()), { code: 'ERR_INPUT', message });
  }
});
