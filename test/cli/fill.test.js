import { execFile } from 'node:child_process';
import { readdir, readFile, writeFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import test from 'ava';
import { fill as fillFiles, fitPpca, readField, readPoints } from 'sparse-frame';
import { cloudy, counting, scored, weather } from '../support/fields.js';
import { scratch } from '../support/images.js';
import { cdl, ncdump, ncgen, withNetcdf } from '../support/netcdf.js';
import { seeded } from '../support/numbers.js';

const main = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

/** Runs `fill` in a folder. Returns its JSON, or its status and message if it fails. */
const fillIn = (path) => (line) =>
  new Promise((resolve) => {
    execFile(
      process.execPath,
      [main, 'fill', ...line.split(' '), '--json'],
      { cwd: path() },
      (error, stdout, stderr) => {
        resolve(error ? { status: error.code, stderr } : JSON.parse(stdout));
      },
    );
  });

function writeGrid(path, { grid, times, data }, more = '') {
  const body = `dimensions: time = ${times.length}; lat = ${grid.y.length}; lon = ${grid.x.length};
    variables: double time(time); time:units = "days since 2020-01-01"; ${more} float lat(lat); float lon(lon);
      short sst(time, lat, lon); sst:scale_factor = 0.01f; sst:_FillValue = -1s; sst:units = "<b>K"; :title = "kept";
    data: time = ${times}; lat = ${grid.y}; lon = ${grid.x}; sst = ${cdl(data.map((value) => Math.round(100 * value)))};`;
  return ncgen(path, body);
}

withNetcdf('fill writes what the API would, and a saved model fills a new step', async (t) => {
  const path = await scratch(t);
  const fill = fillIn(path);
  const { field } = cloudy({ width: 12, height: 8, steps: 16 });
  const input = await readField(writeGrid(path('in.nc'), field));
  const result = await fill('in.nc -o out.nc --save m.npz --report r.html --seed 2');
  const model = await fitPpca(input, { seed: 2 });
  const { mean, logLikelihood } = await model.posterior(input);
  t.like(result, {
    rank: model.rank,
    validationRmse: model.summary.validation.rmse,
    logLikelihood,
    warnings: [],
  });
  t.deepEqual((await readField(path('out.nc'))).data, mean);
  const header = ncdump('-h', path('out.nc'));
  t.true(
    header.includes(':title = "kept"') && header.includes('float sst(') && !header.includes('scale_factor'),
  );
  const page = await readFile(path('r.html'), 'utf8');
  t.true(
    ['Standard error', 'Component 1', 'Validation', '&#60;b&#62;K'].every((text) => page.includes(text)),
  );
  t.notRegex(page, /<b>|NaN|https?:/);

  const next = await readField(
    writeGrid(path('next.nc'), { ...field, times: [20], data: field.data.subarray(0, 96) }),
  );
  t.like(await fill('next.nc -o next-filled.nc --model m.npz'), { rank: model.rank });
  t.deepEqual((await readField(path('next-filled.nc'))).data, (await model.posterior(next)).mean);

  await writeFile(path('buoy.csv'), 'time,lat,lon,sst,depth\n2020-01-03,41,12,30,1\n2021-01-01,41,12,15,1\n');
  const merged = await fill('in.nc --model m.npz --points buoy.csv --at buoy.csv -o at.csv');
  t.regex(merged.warnings.join(), /1 points are left out.*1 places are at times without data/);
  t.true((await readPoints(path('at.csv'), { variable: 'estimate' })).values[0] > 20);

  const before = await readdir(path());
  const refusals = [
    ['in.nc -o in.nc', 2, /also an input/],
    ['. -o in.nc', 2, /also an input/],
    ['in.nc -o x.csv', 2, /ends in \.nc/],
    ['in.nc -o x.nc --model m.npz --rank 2', 2, /--rank: the saved model/],
    ['buoy.csv -o x.nc', 2, /--grid: points need/],
    ['next.nc -o x.nc --report x.html --rank 2', 1, /single time step/],
  ];
  for (const [line, status, message] of refusals) {
    const failure = await fill(line);
    t.is(failure.status, status, line);
    t.regex(failure.stderr, message);
  }
  t.deepEqual(await readdir(path()), before);
});

withNetcdf("a table's plain times are the file's own, in any calendar", async (t) => {
  const path = await scratch(t);
  const { field } = cloudy({ width: 8, height: 6, steps: 8 });
  writeGrid(path('in.nc'), field, 'time:calendar = "360_day";');
  await writeFile(path('at.csv'), 'time,lat,lon\n3,41,12\n');
  await writeFile(path('dated.csv'), 'time,lat,lon\n2020-01-04,41,12\n');
  const estimates = [];
  for (const name of ['at.csv', 'dated.csv']) {
    await fillFiles(path('in.nc'), { at: path(name), output: path('out.csv'), onWarning: t.fail });
    estimates.push((await readPoints(path('out.csv'), { variable: 'estimate' })).values);
  }
  t.deepEqual(...estimates);
});

test('stations are mapped onto a grid, and predicted at places whose text stays text', async (t) => {
  const path = await scratch(t);
  const fill = fillIn(path);
  const [random, valueAt] = [seeded(1), weather(12)];
  const table = (places, name) => {
    const rows = counting(12).flatMap((step) =>
      places.map(([x, y]) => [name, `2020-03-${10 + step}`, 40 + 5 * y, 5 * x, valueAt(step, x, y)]),
    );
    return ['name,time,lat,lon,temp', ...rows].join('\n');
  };
  await writeFile(
    path('in.csv'),
    table(
      counting(50).map(() => [random.uniform(), random.uniform()]),
      'a',
    ),
  );
  await writeFile(
    path('at.csv'),
    table(
      [
        [0.5, 0.5],
        [0.3, 0.6],
      ],
      '=1+1',
    ),
  );
  t.like(await fill('in.csv --at at.csv -o out.csv'), { warnings: [] });
  t.regex(
    await readFile(path('out.csv'), 'utf8'),
    /^name,time,lat,lon,temp,estimate,standard_error\n"'=1\+1",2020-03-10,42.5,2.5,/,
  );
  const [truth, estimate] = await Promise.all(
    ['temp', 'estimate'].map((variable) => readPoints(path('out.csv'), { variable })),
  );
  t.true(scored(truth.values, estimate.values, estimate.errors).rmse < 0.25);

  const near = await readFile(path('out.csv'), 'utf8');
  await writeFile(path('at.csv'), `${await readFile(path('at.csv'), 'utf8')}\nfar,2020-03-10,-30,100,0`);
  t.regex((await fill('in.csv --at at.csv -o out.csv')).warnings.join(), /1 places have no estimate/);
  t.true((await readFile(path('out.csv'), 'utf8')).startsWith(near));

  await fill('in.csv --grid 1 --every 0.5 -o halves.nc');
  t.deepEqual([...(await readField(path('halves.nc'))).times], counting(23, 18331, 0.5));

  t.like(await fill('in.csv --grid 0.5 -o out.nc --report r.html'), { warnings: [] });
  const { name, grid, times, timeUnits, data } = await readField(path('out.nc'));
  t.deepEqual(
    [name, [...grid.x], times[0], timeUnits],
    ['temp', counting(11, 0, 0.5), 18331, 'days since 1970-01-01'],
  );
  t.true(Math.abs(data[5 * 11 + 5] - truth.values[0]) < 0.5);
});

withNetcdf('absent steps are named, and filled with draws and components on request', async (t) => {
  const path = await scratch(t);
  const fill = fillIn(path);
  const { field } = cloudy({ width: 12, height: 8, steps: 16 });
  writeGrid(path('in.nc'), { ...field, times: field.times.map((time) => (time < 6 ? time : time + 2)) });
  const plain = await fill('in.nc -o out.nc');
  t.regex(plain.warnings.join(), /2 steps are absent.*--every/);
  t.true(plain.converged && plain.validationRmse < plain.baselines.time);

  const { rank, warnings } = await fill(
    'in.nc -o out.nc --every 1 --draws 3 --components c.nc --bounds 15, --period 8 --report r.html',
  );
  t.deepEqual(warnings, []);
  const { times, data } = await readField(path('out.nc'), { variable: 'sst' });
  t.deepEqual([...times], counting(18));
  t.true(data.subarray(6 * 96, 8 * 96).every((value, i) => value >= 15 || Number.isNaN(data[i % 96])));
  t.regex(ncdump('-h', path('out.nc')), /member = 3[^]*float sst_draws\(member, time, lat, lon\)/);
  t.regex(ncdump('-h', path('c.nc')), new RegExp(`component = ${rank}`));
  t.regex(await readFile(path('r.html'), 'utf8'), /Interpolation in time[^]*the result and its 95% interval/);

  await fill('in.nc -o out.nc --every 4');
  t.deepEqual([...(await readField(path('out.nc'))).times], counting(5, 0, 4));
});

withNetcdf('every level is filled, or the one that is asked for', async (t) => {
  const path = await scratch(t);
  const fill = fillIn(path);
  const { field } = cloudy({ width: 8, height: 6, steps: 6 });
  const values = counting(6).flatMap((step) =>
    [0, -5, NaN].flatMap((shift) =>
      [...field.data.subarray(48 * step, 48 * step + 48)].map((value) => value + shift),
    ),
  );
  ncgen(
    path('in.nc'),
    `dimensions: time = 6; depth = 3; lat = 6; lon = 8;
    variables: double time(time); time:units = "days since 2020-01-01"; float depth(depth); float lat(lat); float lon(lon);
      float t(time, depth, lat, lon); t:_FillValue = -1.f;
    data: time = ${field.times}; depth = 0, 50, 900; lat = ${field.grid.y}; lon = ${field.grid.x}; t = ${cdl(values)};`,
  );
  t.like(await fill('in.nc -o all.nc'), { levels: [{ level: 0 }, { level: 50 }] });
  await fill('in.nc -o one.nc --level 50');
  const levelOf = async (name, level) => (await readField(path(name), { level })).data;
  t.deepEqual(await levelOf('all.nc', 50), await levelOf('one.nc'));
  t.true((await levelOf('all.nc', 900)).every(Number.isNaN));
  t.regex(
    (await fill('in.nc -o x.nc --save m.npz')).stderr,
    /--save: this is for one level, and there are 3/,
  );
});
