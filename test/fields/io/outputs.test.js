// NetCDF that is written, as ncdump, CDO and NCO see it.
import { writeFile } from 'node:fs/promises';
import test from 'ava';
import { readField, writeField } from 'sparse-frame';
import { encodeComponents, encodeOutput, historyOf } from '../../../dist/fields/io/outputs.js';
import { counting } from '../../support/fields.js';
import { scratch } from '../../support/images.js';
import { ncdump, ncgenAll, onGrid, withNetcdf } from '../../support/netcdf.js';
import { needing } from '../../support/programs.js';
import { run } from '../../support/tiff.js';

const filled = (mean) => ({
  variables: [{ name: 'v', mean, standardError: mean, flags: new Int8Array(mean.length) }],
});
const flat = (...args) =>
  ncdump(...args)
    .replace(/[{}]/g, '')
    .replace(/\s+/g, ' ');
const day = (time) =>
  onGrid(
    'nv = 2;',
    'double time; time:units = "days since 1970-01-01"; time:bounds = "edges"; double edges(nv); float v(lat, lon);',
    `time = ${time + 0.5}; edges = ${time}, ${time + 1}; v = ${counting(4, time)};`,
  );

async function written(t) {
  const path = await scratch(t);
  const field = await readField(ncgenAll(path, [day(0), day(2)]));
  await writeField(filled(field.data), field, path('out.nc'));
  return { path, field };
}

withNetcdf("time is unlimited and has every file's bounds, and the data are compressed", async (t) => {
  const dump = flat('-s', (await written(t)).path('out.nc'));
  for (const part of [
    /time = UNLIMITED/,
    /edges = 0, 1, 2, 3 ;/,
    /v:_DeflateLevel = 1/,
    /history = "Gaps filled by sparse-frame \d+\.\d+/,
  ])
    t.regex(dump, part);
});

needing('ncrcat').test('ncrcat joins outputs', async (t) => {
  const { path } = await written(t);
  run('ncrcat', '-d', 'time,0,0', path('out.nc'), path('first.nc'));
  run('ncrcat', '-d', 'time,1,1', path('out.nc'), path('second.nc'));
  run('ncrcat', path('first.nc'), path('second.nc'), path('both.nc'));
  t.deepEqual((await readField(path('both.nc'))).data, (await readField(path('out.nc'))).data);
});

needing('cdo').test('CDO finds the grid, the dates and their bounds', async (t) => {
  const said = run('cdo', '-s', 'sinfo', (await written(t)).path('out.nc'));
  for (const part of [
    /lonlat/,
    /lon : 10 to 11/,
    /Bounds = true/,
    /1970-01-01 12:00:00 +1970-01-03 12:00:00/,
  ])
    t.regex(said, part);
});

withNetcdf('a posterior on other times is written on those, with bounds to match', async (t) => {
  const { path, field } = await written(t);
  await writeField(
    { ...filled(new Float32Array(12)), times: Float64Array.of(0.5, 1.5, 2.5) },
    field,
    path('out.nc'),
  );
  t.regex(flat(path('out.nc')), /time = 0.5, 1.5, 2.5 ; edges = 0, 1, 1, 2, 2, 3 ;/);
});

withNetcdf('levels and draws are written in the order of the input', async (t) => {
  const path = await scratch(t);
  const paths = ncgenAll(path, [
    onGrid(
      'time = 2; depth = 2;',
      'float depth(depth); float v(time, depth, lon, lat);',
      `depth = 5, 50; v = ${counting(16)};`,
    ),
  ]);
  const levels = [];
  for (const level of [5, 50]) {
    const field = await readField(paths, { level });
    const draws = Float32Array.from([...field.data, ...field.data.map((value) => value + 16)]);
    levels.push({ posterior: filled(field.data), like: [field], draws: [draws] });
  }
  await writeFile(...(await encodeOutput(path('out.nc'), levels))[0]);
  const dump = flat(path('out.nc'));
  for (const part of [
    'depth = 5, 50 ;',
    `v = ${counting(16).join(', ')} ;`,
    'v_draws(member, time, depth, lon, lat)',
    `v_draws = ${counting(32).join(', ')} ;`,
  ])
    t.true(dump.includes(part), part);
  await t.throwsAsync(encodeOutput(path('out.tif'), levels), { message: /holds one level/ });
});

withNetcdf('components are written on the grid, with their scores in time', async (t) => {
  const { path, field } = await written(t);
  const [means, components] = [4, 8].map((length) => [Float64Array.from(counting(length))]);
  const model = {
    means,
    components,
    scores: Float64Array.of(1, 2, 3, 4),
    explained: Float64Array.of(0.5, 0.25),
  };
  await writeFile(path('parts.nc'), await encodeComponents({ ...model, like: [field], times: field.times }));
  const dump = flat(path('parts.nc'));
  for (const part of [
    'v_components(component, lat, lon)',
    'scores(time, component)',
    'scores = 1, 2, 3, 4 ;',
    'explained_variance = 0.5, 0.25 ;',
  ])
    t.true(dump.includes(part), part);
});

test('the history names the options that bear on the values, and no folder', (t) => {
  const options = {
    output: 'a.nc',
    threads: 2,
    onWarning() {},
    log: true,
    keep: ['q>=4'],
    region: [0, 1, 2, 3],
    minCoverage: 0.5,
    mask: '/home/x/sea.nc',
  };
  t.is(historyOf(options), "--log --keep 'q>=4' --region 0,1,2,3 --min-coverage 0.5 --mask sea.nc");
  t.is(historyOf({ period: [] }), '--period none');
});
