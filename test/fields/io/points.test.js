import { writeFile } from 'node:fs/promises';
import test from 'ava';
import { readPoints } from 'sparse-frame';
import { scratch } from '../../support/images.js';

async function read(t, content, options) {
  const path = (await scratch(t))('points.csv');
  await writeFile(path, content);
  const { times, lat, lon, values } = await readPoints(path, { onWarning: () => undefined, ...options });
  return [times, lat, lon, values].map((column) => [...column]);
}

const rows = (first, second, gap = '') =>
  `station,time,lat,lon,tmax\n7,${first},40.5,-3,1.25\n7,${second},41,-3,${gap}\n8,${second},42,5,2\n`;
const clean = rows('2020-01-02', '2020-01-13T12:00');

for (const [name, content] of Object.entries({
  clean,
  'semicolons, decimal commas and a title': `Readings\r\n${rows('02.01.2020', '13.01.2020 12:00', 'NA')
    .replaceAll(',', ';')
    .replace(/(40|;1)\./g, '$1,')}`,
  'other headings': clean.replace(/.*/, 'Station ID,Date,Latitude (°N),LONG,Value'),
  'a row of units': clean.replace('\n', '\n,UTC,degrees_north,degrees_east,K\n'),
  'a row of dashes for units': clean.replace('\n', '\n,,-,-,K\n'),
  'the month first': rows('1/2/2020', '1/13/2020 12:00 PM'),
  'the day first': rows('02/01/2020', '13/01/2020 13:00+01:00'),
  'names of months': rows('"January 2, 2020"', '13-Jan-2020 12:00:00'),
  'compact dates': rows('20200102', '202001131200'),
  'a date and a time of day': rows('2020/01/02,0:00', '2020/01/13,12:00').replace('time', 'date,time'),
  'a date and a time without a colon': rows('2020-01-02,0000', '2020-01-13,1200').replace(
    'time',
    'date,time',
  ),
  'columns of year, month and day': rows('2020,1,2,0', '2020,1,13,12').replace('time', 'year,month,day,hour'),
  'columns of year and day of the year': rows('2020,2,0', '2020,13,12').replace('time', 'year,day,hour'),
  "a logger's mark for a gap": rows('2020-01-02', '2020-01-13 12:00Z', '-9999'),
})) {
  test(`points are read: ${name}`, async (t) => {
    t.deepEqual(await read(t, content), [
      [18263, 18274.5, 18274.5],
      [40.5, 41, 42],
      [-3, -3, 5],
      [1.25, NaN, 2],
    ]);
  });
}

test('what is ambiguous or wrong is named', async (t) => {
  for (const [content, message] of [
    [
      rows('01/02/2020', '01/03/2020'),
      /line 2, column 'time': 01\/02\/2020 may have the day or the month first/,
    ],
    [rows('2020-02-28', '2020-02-30'), /line 3.*expected a date/],
    [rows('1/13/20', '1/14/20'), /line 2.*expected a date/],
    [rows('1,2', '1,13').replace('time', 'month,day'), /no column headed year/],
    [rows('2021,2', '2021,366').replace('time', 'year,day'), /line 3.*2021 has no day 366/],
    [clean.replace('40.5', 'n/a'), /line 2, column 'lat': expected a number/],
    [clean.replace('42,5', '142,5'), /line 4, column 'lat': expected degrees/],
    [clean.replace('station', 'tmin'), /say which column .* tmin, tmax/],
    [clean.replace('station', 'error').replace('\n8', '\n-8'), /line 4.*cannot be negative/],
  ]) {
    await t.throwsAsync(read(t, content), { message });
  }
  t.deepEqual((await read(t, clean.replace('station', 'tmin'), { variable: 'tmin' }))[3], [7, 7, 8]);
});

test('a column of minutes counts', async (t) => {
  const content = rows('2020,1,2,0,0', '2020,1,2,1,30').replace('time', 'year,month,day,hour,minute');
  t.deepEqual((await read(t, content))[0], [18263, 18263.0625, 18263.0625]);
});

const table = (heading, lines) => `time,lat,lon,${heading}\n${lines.join('\n')}\n`;
const valuesOf = async (t, content, options) => (await read(t, content, options))[3];

test("a weather service's codes are a gap and a trace, and clear thousands are read", async (t) => {
  const cells = ['M', 'T', '0.5', '"1,012.5"', '1 013'];
  t.deepEqual(
    await valuesOf(
      t,
      table(
        'value',
        cells.map((cell, i) => `${i},1,1,${cell}`),
      ),
    ),
    [NaN, 0, 0.5, 1012.5, 1013],
  );
});

test('a row that is repeated counts once, and a replicate counts too', async (t) => {
  t.deepEqual(await read(t, clean + clean.replace(/.*\n/, '')), await read(t, clean));
  t.deepEqual(await valuesOf(t, table('value', ['0,1,1,5', '0,1,1,', '0,1,1,6', '0,1,1,5'])), [5, 6]);
});

test('rows of different quantities are refused, or chosen with keep', async (t) => {
  const pairs = (high, low) =>
    Array.from({ length: 30 }, (_, day) => `${day},1,1,${day + 9}${high}\n${day},1,1,${day}${low}`);
  for (const [heading, kinds, keep] of [
    ['element', [',TMAX', ',TMIN'], 'element=tmax'],
    ['what', [',highest', ',lowest'], 'what!=lowest'],
    ['depth', [',1', ',50'], 'depth<10'],
  ]) {
    const content = table(`value,${heading}`, pairs(...kinds));
    await t.throwsAsync(read(t, content), {
      code: 'ERR_USAGE',
      message: RegExp(`mixes rows whose ${heading}`),
    });
    t.deepEqual(
      await read(t, content, { keep }),
      await read(
        t,
        table(
          'value',
          pairs('', '').map((pair) => pair.split('\n')[0]),
        ),
      ),
    );
  }
  await t.throwsAsync(read(t, table('value', pairs('', ''))), { message: /two quantities.*two instruments/ });
  t.is((await valuesOf(t, table('value,sensor', pairs(',a', ',b')))).length, 60);
});

test('units and covariates come with the points', async (t) => {
  const path = (await scratch(t))('points.csv');
  for (const content of [
    table('t (degC),Elevation', ['0,1,1,5,700']),
    table('t（degC）,elevation', ['0,1,1,5,700']),
    table('t,elevation', [',degrees_north,degrees_east,degC,m', '0,1,1,5,700']),
    table('t,elevation,unit', ['0,1,1,5,700,degC']),
  ]) {
    await writeFile(path, content);
    t.like(await readPoints(path, { covariate: 'elevation' }), {
      name: 't',
      units: 'degC',
      covariates: { elevation: Float64Array.of(700) },
    });
  }
});

test("a station's unknown elevation is a gap, and no place below the sea", async (t) => {
  const path = (await scratch(t))('points.csv');
  await writeFile(path, table('t,elevation', ['0,1,1,5,20', '0,2,1,5,-999.9', '0,3,1,5,60']));
  const warnings = [];
  const options = { covariate: 'elevation', onWarning: (message) => warnings.push(message) };
  t.deepEqual((await readPoints(path, options)).covariates.elevation, Float64Array.of(20, NaN, 60));
  t.regex(warnings.join(), /'elevation': -999.9 is far/);
});
