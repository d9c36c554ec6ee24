// NetCDF as producers write it. The files come from ncgen, and what is written is read by ncdump.
import { mkdir, writeFile } from 'node:fs/promises';
import test from 'ava';
import { fitPpca, readField, readFields, writeField } from 'sparse-frame';
import { readNetcdf } from '../../../dist/fields/io/netcdf/read.js';
import { clockOf } from '../../../dist/fields/data/calendar.js';
import { cloudy, counting } from '../../support/fields.js';
import { scratch } from '../../support/images.js';
import { cdl, ncdump, ncgen, withNetcdf } from '../../support/netcdf.js';

const plain = { variables: [], errorVariables: [], tests: [] };
const quickly = (path, variables = []) => readNetcdf({ ...plain, paths: [path], variables }, () => undefined);
const GAP = NaN;

for (const kind of ['classic', '64-bit-offset', 'cdf5', 'netCDF-4']) {
  withNetcdf(`gaps are masked, then values unpacked (${kind})`, async (t) => {
    const cases = {
      nan: ['float', '', 'NaN,1,2,3,4,5', [GAP, 1, 2, 3, 4, 5]],
      unwritten: ['float', '', '_,1,2,3,4,_', [GAP, 1, 2, 3, 4, GAP]],
      fill: ['short', ':_FillValue = -9s', '-9,1,2,3,4,5', [GAP, 1, 2, 3, 4, 5]],
      marks: ['float', ':missing_value = 1.e20, -1.e34', '1e20,-1e34,2,3,4,5', [GAP, GAP, 2, 3, 4, 5]],
      single: ['double', ':missing_value = -99.9f', '-99.9,1,2,3,4,5', [GAP, 1, 2, 3, 4, 5]],
      worded: ['int', ':missing_value = "-999"', '-999,1,2,3,4,5', [GAP, 1, 2, 3, 4, 5]],
      range: [
        'short',
        ':valid_range = 1s, 4s; @:scale_factor = -0.5f; @:add_offset = 10.f',
        '0,1,2,3,4,5',
        [GAP, 9.5, 9, 8.5, 8, GAP],
      ],
      physical: [
        'short',
        ':valid_min = 0.f; @:valid_max = 40.f; @:scale_factor = 0.25f',
        '-1,0,100,160,161,8',
        [GAP, 0, 25, 40, GAP, 2],
      ],
      signed: ['byte', ':_FillValue = -128b', '-128,-127,-1,0,1,127', [GAP, -127, -1, 0, 1, 127]],
      unsigned: [
        'byte',
        ':_Unsigned = "true"; @:_FillValue = -1b',
        '-1,-2,-128,0,1,127',
        [GAP, 254, 128, 0, 1, 127],
      ],
    };
    const path = await scratch(t);
    const file = (names) => {
      const variables = names.map(
        (name) =>
          `${cases[name][0]} ${name}_(time, y, x); ${cases[name][1] && `@${cases[name][1]};`.replaceAll('@', `${name}_`)}`,
      );
      const data = names.map((name) => `${name}_ = ${cases[name][2]};`);
      return ncgen(
        path('a.nc'),
        `dimensions: time = UNLIMITED; y = 1; x = 3; variables: ${variables.join('\n')} data: ${data.join('\n')}`,
        kind,
      );
    };
    // A lone record variable is stored without padding.
    for (const names of [Object.keys(cases), ['fill'], ['signed']]) {
      const fields = await quickly(
        file(names),
        names.map((name) => `${name}_`),
      );
      names.forEach((name, i) => t.deepEqual([...fields[i].data], cases[name][3], name));
    }
  });

  withNetcdf(`the variable and its axes are found in any order (${kind})`, async (t) => {
    const path = await scratch(t);
    const body = `dimensions: i = 3; depth = 1; t = 2; j = 2; nv = 2;
      variables: float i(i); i:units = "degrees_east"; float j(j); j:standard_name = "latitude"; j:bounds = "edges";
        double t(t); t:units = "days since 1-1-1 00:00:0.0"; float edges(j, nv); byte mask(j, i);
        float temp(i, depth, t, j); temp:long_name = "température";
      data: i = 359, 0, 1; j = 50, 49; t = 731583.5, 731582.02; edges = 50.5, 49.5, 49.5, 48.5; mask = 1, 1, 1, 1, 1, 0;
        temp = ${counting(12)};`;
    const field = await readField(ncgen(path('a.nc'), body, kind), { mask: 'mask' });
    t.like(field, {
      name: 'temp',
      grid: { x: Float64Array.of(359, 0, 1), y: Float64Array.of(50, 49), geographic: true },
    });
    t.deepEqual([...field.times], [731582.02, 731583.5]);
    t.deepEqual([...field.data], [2, 6, 10, 3, 7, 11, 0, 4, 8, 1, 5, 9]);
    t.deepEqual([...field.mask], [1, 1, 1, 1, 1, 0]);

    const posterior = await (await fitPpca(field, { validate: false })).posterior(field);
    await writeField(posterior, field, path('out.nc'));
    const dump = ncdump(path('out.nc'));
    for (const line of [
      /float temp\(i, depth, t, j\)/,
      /temp:long_name = "température"/,
      /j:bounds = "edges"/,
      /t = 731582.02, 731583.5/,
    ])
      t.regex(dump, line);
    t.deepEqual((await readField(path('out.nc'))).data, field.data);
  });
}

const day = (units, time, values, extra = '') => `dimensions: time = 1; lat = 2; lon = 4; nv = 2;
  variables: int time(time); time:units = "${units}"; float lat(lat); float lon(lon);
    short sst(time, lat, lon); sst:_FillValue = -1s; byte quality_level(time, lat, lon); float sd(time, lat, lon); ${extra}
  data: time = ${time}; lat = 0, 10; lon = 0, 90, 180, 270; sst = ${cdl(values)};
    quality_level = 5, 5, 3, 4, 5, 5, 5, 0; sd = ${counting(8)};`;

withNetcdf('daily files are joined by their times, with quality flags, errors and a region', async (t) => {
  const path = await scratch(t);
  await mkdir(path('days'));
  ncgen(path('days', 'a.nc'), day('hours since 2020-01-01', 48, counting(8, 20)), 'netCDF-4');
  ncgen(path('days', 'b.NC'), day('days since 2019-12-31 00:00Z', 1, counting(8, 10).with(0, NaN)));
  await writeFile(path('days', 'notes.txt'), 'not data');
  const field = await readField(path('days'), {
    keep: 'quality_level >= 4',
    errorVariable: 'sd',
    region: [-100, -5, 100, 15],
  });
  t.deepEqual(
    [[...field.times], [...field.grid.x]],
    [
      [0, 48],
      [-90, 0, 90],
    ],
  );
  t.deepEqual([...field.data], [13, GAP, 11, GAP, 14, 15, 23, 20, 21, GAP, 24, 25]);
  t.deepEqual([...field.errors.subarray(6)], [3, 0, 1, 7, 4, 5]);

  const warnings = [];
  t.is(
    (
      await readFields(path('days'), {
        variable: ['sst', 'sd'],
        onWarning: (message) => warnings.push(message),
      })
    ).length,
    2,
  );
  t.regex(warnings.join(), /^[^,]*has quality_level, which is not used[^,]*$/);

  ncgen(
    path('shifted.nc'),
    day('days since 2020-01-01', 9, counting(8)).replace('lat = 0, 10', 'lat = 1, 11'),
  );
  const sst = { variable: 'sst', onWarning: () => undefined };
  for (const [paths, options, message] of [
    [path('days'), {}, /several variables. Choose from sst, sd/],
    [path('days'), { variable: 'chl' }, /has no variable 'chl'. It has sst, quality_level, sd/],
    [path('days'), { ...sst, keep: 'quality_level' }, /expected a test such as/],
    [path('days'), { ...sst, region: [0, 60, 10, 70] }, /holds none of sst/],
    [[path('days'), path('days', 'a.nc')], sst, /comes twice/],
    [[path('days'), path('shifted.nc')], sst, /different grids/],
    [path('days', 'notes.txt'), {}, /not a NetCDF file/],
    [path('none.nc'), {}, /no such file/],
  ]) {
    await t.throwsAsync(readField(paths, options), { message });
  }
});

withNetcdf('a small file that claims a huge shape is refused with the figure', async (t) => {
  const path = await scratch(t);
  for (const [kind, sizes, more, message] of [
    ['netCDF-4', 'time = 9; y = 100000; x = 100000', '', /90000000000 values, past the limit/],
    ['netCDF-4', 'time = 2; y = 2; x = 2000000000', '', /x is 2000000000, past the limit/],
    ['netCDF-4', 'time = 1000000; y = 2; x = 2', '', /1000000 steps, past the limit/],
    [
      'netCDF-4',
      'time = 2; y = 2; x = 2; n = 900000000',
      'byte c(n); v:coordinates = "c";',
      /c is 900000000/,
    ],
    ['cdf5', 'time = UNLIMITED; y = 2; x = 500000000', '', /x is 500000000, past the limit/],
  ]) {
    ncgen(path('huge.nc'), `dimensions: ${sizes}; variables: float v(time, y, x); ${more}`, kind);
    const error = await t.throwsAsync(quickly(path('huge.nc')), { message });
    t.regex(error.message, /huge\.nc/);
  }
});

withNetcdf('axes that make no grid are refused, with the name of the file', async (t) => {
  const path = await scratch(t);
  for (const [body, message] of [
    ['float v(time, y, x); float x(x); data: x = 1, 3, 2;', /a\.nc: x must rise or fall/],
    ['float v(time, n, n);', /a\.nc: v has the dimensions \(time, n, n\)/],
  ]) {
    ncgen(path('a.nc'), `dimensions: time = 2; y = 2; x = 3; n = 3; variables: ${body}`);
    await t.throwsAsync(quickly(path('a.nc')), { message });
  }
});

test('a field of several slabs is written and read back, and an abort spares the next call', async (t) => {
  const path = await scratch(t);
  const like = { grid: { x: counting(1024), y: counting(1024) }, times: counting(9) };
  const mean = new Float32Array(9 * 2 ** 20).map((_, i) => i);
  const filled = { name: 'v', mean, standardError: mean, flags: new Int8Array(mean.length) };
  await writeField({ variables: [filled] }, like, path('a.nc'));
  const controller = new AbortController();
  const [first, second] = [controller, {}].map(({ signal }) => readField(path('a.nc'), { signal }));
  setTimeout(() => controller.abort(new Error('enough')), 20);
  await t.throwsAsync(first, { message: 'enough' });
  t.true(Buffer.from((await second).data.buffer).equals(Buffer.from(mean.buffer)));
  await t.throwsAsync(writeField({ variables: [filled, filled] }, like, path('b.nc')), {
    message: /not of these fields/,
  });
});

withNetcdf('a field that was made by hand is written as CF asks', async (t) => {
  const path = await scratch(t);
  const { field } = cloudy({ width: 8, height: 6, steps: 8 });
  const posterior = await (await fitPpca(field)).posterior(field);
  await writeField(posterior, field, path('out.nc'));
  const header = ncdump('-h', path('out.nc'));
  for (const line of [
    ':Conventions = "CF-1.8"',
    'lat:units = "degrees_north"',
    'float sst_standard_error(time, lat, lon)',
    'sst_flag:flag_meanings = "observed filled"',
  ])
    t.true(header.includes(line), line);
  const [mean, error, flags] = await readFields(path('out.nc'), {
    variable: ['sst', 'sst_standard_error', 'sst_flag'],
  });
  t.deepEqual([mean.data, error.data], [posterior.mean, posterior.standardError]);
  t.deepEqual(
    [...flags.data],
    Array.from(posterior.flags, (flag) => (flag < 0 ? NaN : flag)),
  );
});

test("CF's clocks count days from 1970 in their own calendars", (t) => {
  for (const [units, calendar, time, days] of [
    ['seconds since 1970-01-01T00:00:00Z', undefined, 86400, 1],
    ['hours since 1-1-1 00:00:0.0', 'gregorian', 17259936, 0],
    ['days since 0001-01-01', 'proleptic_gregorian', 719162, 0],
    ['minutes since 1970-01-02 06:00 -6:00', 'standard', 0, 1.5],
    ['days since 1973-03-01', 'noleap', 0, 3 * 365 + 59],
    ['months since 1971-02', '360_day', 1, 420],
  ]) {
    const { origin, unit } = clockOf(units, calendar);
    t.true(Math.abs(origin + unit * time - days) < 1e-9, units);
  }
  for (const units of [
    'days',
    'days since 2000-13-01',
    'days since 2000-01-01 24:30',
    'laps since 2000-01-01',
  ])
    t.is(clockOf(units), undefined, units);
});
