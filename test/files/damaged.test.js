// Each parser, on what is cut short or altered: an error that names the file, or an answer that holds together.
import { readFile, writeFile } from 'node:fs/promises';
import test from 'ava';
import fc from 'fast-check';
import { readField } from 'sparse-frame';
import { encodeTable, readTable } from '../../dist/files/csv.js';
import { parseDates } from '../../dist/fields/io/dates.js';
import { readNetcdf } from '../../dist/fields/io/netcdf/read.js';
import { parsePoints } from '../../dist/fields/io/point-tables.js';
import { clockOf } from '../../dist/fields/data/calendar.js';
import { isRefusal } from '../support/damage.js';
import { counting } from '../support/fields.js';
import { scratch } from '../support/images.js';
import { ncgen, withNetcdf } from '../support/netcdf.js';

const holds = (property, numRuns) => fc.assert(property, { seed: 1, numRuns });
const ignore = () => undefined;

const BODY = `dimensions: time = UNLIMITED; lat = 2; lon = 3;
  variables: int time(time); time:units = "days since 2020-01-01"; float lat(lat); float lon(lon);
    short sst(time, lat, lon); sst:_FillValue = -1s; sst:scale_factor = 0.5f;
  data: time = 1, 2; lat = 0, 10; lon = 0, 10, 20; sst = ${counting(12)};`;

for (const kind of ['classic', '64-bit-offset', 'cdf5', 'netCDF-4']) {
  withNetcdf(
    `NetCDF that is cut short is refused, and altered it is refused or whole (${kind})`,
    async (t) => {
      const path = await scratch(t);
      const bytes = await readFile(ncgen(path('whole.nc'), BODY, kind));
      let copies = 0;
      const read = async (content) => {
        // The HDF5 library remembers a file that it failed to close.
        const file = path(`${copies++}-bad.nc`);
        await writeFile(file, content);
        return readNetcdf({ paths: [file], variables: ['sst'], errorVariables: [], tests: [] }, ignore);
      };
      const cut = async (length) =>
        isRefusal(t, await t.throwsAsync(read(bytes.subarray(0, length))), 'bad.nc');
      await holds(fc.asyncProperty(fc.nat(bytes.length - 1), cut), 30);

      // Most of an HDF5 file is padding. Damage to its heap takes seconds to refuse, and has a test of its own.
      const heap = bytes.indexOf('GCOL');
      const places = [...bytes.keys()].filter(
        (at) => heap < 0 || (bytes[at] % 255 > 0 && (at < heap || at > heap + 4096)),
      );
      const byte = fc.oneof(fc.nat(255), fc.constantFrom(0, 127, 255));
      const alter = async (changes) => {
        const altered = changes.reduce((all, [at, value]) => all.with(at, value), Uint8Array.from(bytes));
        const [field] = await read(altered).catch((error) => [isRefusal(t, error, 'bad.nc')]);
        if (!field) return;
        t.is(field.data.length, field.times.length * field.grid.x.length * field.grid.y.length);
        t.true(field.data.length <= bytes.length && field.times.every(Number.isFinite));
      };
      const changes = fc.array(fc.tuple(fc.constantFrom(...places), byte), { minLength: 1, maxLength: 2 });
      await holds(fc.asyncProperty(changes, alter), heap < 0 ? 300 : 100);
    },
  );
}

withNetcdf(
  'a heap that sends the HDF5 library round for ever is refused, and the next file is read',
  async (t) => {
    const path = await scratch(t);
    const bytes = await readFile(ncgen(path('whole.nc'), BODY, 'netCDF-4'));
    // The first object becomes free space of no length.
    const first = bytes.indexOf('GCOL') + 16;
    await writeFile(path('bad.nc'), bytes.fill(0, first, first + 16));
    await t.throwsAsync(readField(path('bad.nc')), { message: /bad\.nc: .*damaged/ });
    t.deepEqual([...(await readField(path('whole.nc'))).data], counting(12, 0, 0.5));
  },
);

test('a table that is cut short or altered is refused, or keeps the rows before the damage', async (t) => {
  const path = (await scratch(t))('bad.csv');
  const lines = [
    'name,time,lat,lon,value',
    ...counting(6).map((i) => `"a,${i}",2020-01-1${i},4${i}.5,-${i},${i}.25`),
  ];
  const clean = lines.join('\n');
  const sign = fc.oneof(
    fc.constantFrom(...'",;\n\r\t.-+e0 \0\uFFFD'),
    fc.string({ unit: 'binary', maxLength: 3 }),
  );
  const property = fc.asyncProperty(
    fc.nat(clean.length),
    fc.oneof(fc.nat(2), fc.constant(999)),
    sign,
    async (at, lost, added) => {
      await writeFile(path, clean.slice(0, at) + added + clean.slice(at + lost));
      const points = await parsePoints({ path, variable: 'value' }, ignore).catch((error) =>
        isRefusal(t, error, 'bad.csv'),
      );
      if (!points) return;
      const { times, lat, lon, values } = points;
      t.true(
        [times, lat, lon].every((column) => column.length === values.length && column.every(Number.isFinite)),
      );
      const sound = Math.max(0, clean.slice(0, at).split('\n').length - 2);
      t.deepEqual(
        counting(sound).map((i) => [times[i], lat[i], 0 - lon[i], values[i]]),
        counting(sound).map((i) => [18271 + i, 40.5 + i, i, i + 0.25]),
      );
    },
  );
  await holds(property, 400);
});

test('any text comes back from a written table as it was, or as text that is no formula', async (t) => {
  const path = (await scratch(t))('table.csv');
  const cell = fc.string({ unit: fc.constantFrom(...'=+-@\t\n ",;1.eé\'') });
  const property = fc.asyncProperty(fc.array(cell, { minLength: 1 }), async (cells) => {
    await writeFile(path, encodeTable([['row', 'text'], ...cells.map((text, i) => [i, text])]));
    const { rows } = await readTable(path, { text: { names: ['text'] } });
    t.deepEqual(
      rows.map(([, text], i) => (text === `'${cells[i]}` ? cells[i] : text)),
      cells,
    );
    t.deepEqual(
      rows.filter(([, text]) => /^\s*[=+\-@]/.test(text) && !/^[+-][\d.,]+(e[+-]?\d+)?$/.test(text)),
      [],
    );
  });
  await holds(property, 150);
});

const moment = fc.integer({ min: -2e9, max: 4e9 });
const isoOf = (seconds) => new Date(1000 * seconds).toISOString();
const junk = fc.string({ unit: fc.constantFrom(...'0129-/.:, +tzpm'), maxLength: 4 });
const spliced = (text, at, lost, added) => text.slice(0, at) + added + text.slice(at + lost);
const fail = (row, problem) => new Error(`row ${row}: ${problem}`);

test('a date is read as the moment that it names, and an altered one is refused or finite', (t) => {
  const forms = [
    (iso) => iso,
    (iso) => iso.replace('T', ' ').replaceAll('-', '/').slice(0, 19),
    (iso) => iso.slice(0, 19).replace(/[-:]/g, ''),
    (iso) => iso.replace(/(\d+)-(\d+)-(\d+)T(.{8}).*/, '$3.$2.$1 $4'),
    (iso) => new Date(iso).toUTCString().slice(5),
    (iso) => `${isoOf(Date.parse(iso) / 1000 + 19_800).slice(0, 19)}+05:30`,
  ];
  const property = fc.property(
    moment,
    fc.constantFrom(...forms),
    fc.nat(24),
    fc.nat(30),
    junk,
    (seconds, form, ...change) => {
      const text = form(isoOf(seconds));
      t.is(Math.round(86_400 * parseDates([text], fail)[0]) + 0, seconds, text);
      let days;
      try {
        days = parseDates([text, spliced(text, ...change)], fail);
      } catch (error) {
        return t.regex(error.message, /^row 1: /);
      }
      // Two plain numbers are no dates.
      return t.true(days === undefined || days.every(Number.isFinite));
    },
  );
  holds(property, 1000);
});

test('time units give the moment that they name, and altered ones give none or a finite one', (t) => {
  const unit = fc.constantFrom(['seconds', 86_400], ['Hours', 24], ['d', 1]);
  const calendar = fc.constantFrom('standard', 'julian', 'noleap', '360_day', 'constructor', '');
  const property = fc.property(
    moment,
    unit,
    calendar,
    fc.nat(40),
    fc.nat(30),
    junk,
    (seconds, [name, each], kind, ...change) => {
      const units = `${name} since ${isoOf(seconds)}`;
      t.deepEqual([Math.round(86_400 * clockOf(units).origin) + 0, clockOf(units).unit], [seconds, 1 / each]);
      const clock = clockOf(spliced(units, ...change), kind);
      t.true(clock === undefined || (Number.isFinite(clock.origin) && clock.unit > 0));
    },
  );
  holds(property, 1000);
});

test('a cell of a million signs is refused, and keeps no pattern busy', async (t) => {
  const path = (await scratch(t))('bad.csv');
  const [digits, spaces, brackets] = [...'1 ('].map((sign) => `${sign.repeat(1e6)}x`);
  for (const content of [
    `time,lat,lon,value\n${digits},1,1,1`,
    `time,lat,lon,value\n2020-01-01 1${spaces},1,1,1`,
    `time,lat,lon,value\n1,${digits},1,1`,
    `time,lat,${brackets},value\n1,1,1,1`,
  ]) {
    await writeFile(path, content);
    isRefusal(t, await t.throwsAsync(parsePoints({ path }, ignore)), 'bad.csv');
  }
  t.is(clockOf(`days since 2020-01-01 1${spaces}`), undefined);
});
