// Times as producers write them. The expected dates are those of cftime and CDO.
import test from 'ava';
import { readField } from 'sparse-frame';
import { clockOf, dateOf, dayOf, inCalendar } from '../../../dist/fields/data/calendar.js';
import { dateInName, isoDate } from '../../../dist/fields/io/name-dates.js';
import { counting } from '../../support/fields.js';
import { scratch } from '../../support/images.js';
import { ncgenAll, onGrid, withNetcdf } from '../../support/netcdf.js';

function datesOf({ timeUnits, calendar }, times) {
  const { origin, unit } = clockOf(timeUnits, calendar);
  return Array.from(times, (time) => isoDate(origin + unit * time, calendar)).join(' ');
}

const steps = (units, times, calendar = 'standard', type = 'double') =>
  onGrid(
    `time = ${times.length};`,
    `${type} time(time); time:units = "${units}"; time:calendar = "${calendar}"; float v(time, lat, lon);`,
    `time = ${times}; v = ${counting(4 * times.length)};`,
  );

for (const [name, [bodies, expected]] of Object.entries({
  "CDO's absolute days": [
    [steps('day as %Y%m%d.%f', [20200131.5, 20200201.25])],
    '2020-01-31T12:00:00 2020-02-01T06:00:00',
  ],
  "CDO's absolute months": [[steps('month as %Y%m.%f', [201912, 202001])], '2019-12-01 2020-01-01'],
  nanoseconds: [
    [steps('nanoseconds since 2020-03-01', [0, '86400000000000LL'], 'standard', 'int64')],
    '2020-03-01 2020-03-02',
  ],
  'a zone without a sign': [
    [1, 2].map((day) => steps(`seconds since 2020-01-0${day} 00:00:00 0:00`, [0])),
    '2020-01-01 2020-01-02',
  ],
  'two names of one calendar': [
    [steps('days since 2020-02-28', [0], 'noleap'), steps('days since 2020-02-28', [1], '365_day')],
    '2020-02-28 2020-03-01',
  ],
  'calendar months': [
    [steps('months since 2020-01-01', [1, 2, 14]), steps('months since 2021-04-01', [0])],
    '2020-02-01 2020-03-01 2021-03-01 2021-04-01',
  ],
  'calendar years': [[steps('years since 1999-07-01', [1, 2])], '2000-07-01 2001-07-01'],
  'an epoch before the year 1': [[steps('days since -4713-01-01 12:00', [2451545])], '2000-01-01T12:00:00'],
})) {
  withNetcdf(`times are read from ${name}`, async (t) => {
    const field = await readField(ncgenAll(await scratch(t), bodies));
    t.is(datesOf(field, field.times), expected);
  });
}

withNetcdf('files that each have their own epoch join without a rounding error', async (t) => {
  const bodies = [0, 1, 2].map((hour) => steps(`seconds since 2020-01-01 0${hour}:10:00`, [0]));
  t.deepEqual([...(await readField(ncgenAll(await scratch(t), bodies))).times], [0, 3600, 7200]);
});

const scalar = (units, time, bounds) =>
  onGrid(
    'nv = 2;',
    `double time; time:units = "${units}"; time:bounds = "edges"; double edges(nv); float v(lat, lon);`,
    `time = ${time}; edges = ${bounds};`,
  );
const covering = (start, end) =>
  onGrid('', `float v(lat, lon); :time_coverage_start = "${start}"; :time_coverage_end = "${end}";`);
const MONTHS = '2020-02-01 2020-03-01 2020-03-01 2020-04-01';

for (const [name, [bodies, expected]] of Object.entries({
  'bounds, in files of their own units': [
    [scalar('days since 2020-03-01', 31, [31, 0]), scalar('hours since 2020-02-01', 696, [0, 696])],
    MONTHS,
  ],
  "a satellite's first and last orbits": [
    [
      covering('2020-02-01T00:20:01Z', '2020-03-01T02:50:00Z'),
      covering('2020-02-29T22:00:00Z', '2020-03-31T23:59:59Z'),
    ],
    MONTHS,
  ],
  'dates alone': [[covering('20200201', '20200229'), covering('2020-03-01', '2020-03-31')], MONTHS],
  'a day that starts in the evening': [
    [covering('20200131T210000Z', '20200201T210000Z')],
    '2020-01-31T21:00:00 2020-02-01T21:00:00',
  ],
})) {
  withNetcdf(`the span of each step is read from ${name}`, async (t) => {
    const field = await readField(ncgenAll(await scratch(t), bodies));
    t.is(datesOf(field, field.timeBounds), expected);
  });
}

withNetcdf("a coverage that every file states alike is not a step's", async (t) => {
  const stale = (time) =>
    steps('days since 2020-01-01', [time]).replace(
      'data:',
      ':time_coverage_start = "2020-01-01"; :time_coverage_end = "2020-12-31"; data:',
    );
  t.is((await readField(ncgenAll(await scratch(t), [stale(0), stale(1)]))).timeBounds, undefined);
});

test("the date in a product's name is found", (t) => {
  for (const [name, start, end] of [
    ['sst_2020-02-29.tif', '2020-02-29'],
    ['chirps-v2.0.2020.01.05.tif', '2020-01-05'],
    ['LC08_L2SP_190012_20200101_20200823_02_T1_ST_B10.TIF', '2020-01-01'],
    ['S2A_MSIL2A_20200105T103421_N0213_R108.tif', '2020-01-05T10:34:21'],
    ['20200105090000-JPL-L4_GHRSST.tif', '2020-01-05T09:00:00'],
    ['radar_20200105_0630.tif', '2020-01-05T06:30:00'],
    ['ndvi_2020-01-05_2020-01-20.tif', '2020-01-05'],
    ['ndvi_20200105_02.tif', '2020-01-05'],
    ['MOD11A1.A2020061.h18v04.061.2021003092415.tif', '2020-03-01'],
    ['MOD13Q1.061__250m_16_days_NDVI_doy2020017_aid0001.tif', '2020-01-17'],
    ['rain_202002.tif', '2020-02-01', '2020-03-01'],
    ['cover 2019.tif', '2019-01-01', '2020-01-01'],
  ]) {
    const found = dateInName(name);
    t.deepEqual([isoDate(found.start), found.end && isoDate(found.end)], [start, end], name);
  }
  for (const name of ['sst.tif', 'sst_2021-02-29.tif', 'tile_123456789.tif'])
    t.is(dateInName(name), undefined, name);
});

test('a day and its date go to and fro in every calendar, and a date keeps its month', (t) => {
  for (const calendar of ['standard', 'julian', 'proleptic_gregorian', 'noleap', '366_day', '360_day'])
    t.true(
      counting(500, -800_000, 1777).every((day) => dayOf(...dateOf(day, calendar), calendar) === day),
      calendar,
    );
  t.deepEqual(dateOf(inCalendar(dayOf(2020, 1, 31), '360_day'), '360_day'), [2020, 1, 30]);
  t.deepEqual(dateOf(inCalendar(dayOf(2020, 2, 29), 'noleap'), 'noleap'), [2020, 2, 28]);
});
