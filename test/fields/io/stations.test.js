// CF's files of stations and trajectories, in each of their layouts.
import { readFile, writeFile } from 'node:fs/promises';
import { readPoints } from 'sparse-frame';
import { readStations } from '../../../dist/fields/io/netcdf/stations.js';
import { holdsPoints } from '../../../dist/fields/io/points.js';
import { eachDamaged, isRefusal } from '../../support/damage.js';
import { scratch } from '../../support/images.js';
import { ncgen, ncgenAll, onGrid, withNetcdf } from '../../support/netcdf.js';

const TIME = 'time:units = "hours since 1970-01-02"; t:units = "K";';
const STATIONS = 'float lat(station); float lon(station);';
const PLACES = 'lat = 40, 41; lon = 5, 6;';
const one = (
  lat,
  lon,
  times,
  values,
) => `dimensions: time = ${times.length}; variables: float lat; float lon; int time(time); float t(time); ${TIME}
  data: lat = ${lat}; lon = ${lon}; time = ${times}; t = ${values};`;

const LAYOUTS = {
  'times that all stations share': [
    `dimensions: station = 2; time = 2; length = 3; variables: ${STATIONS} char name(station, length); float height(station); int time(time); float t(time, station); ${TIME}
     data: ${PLACES} time = 0, 12; t = 1, 3, 2, _;`,
  ],
  'a padded rectangle': [
    `dimensions: station = 2; obs = 2; variables: ${STATIONS} int time(station, obs); float t(station, obs); ${TIME}
     data: ${PLACES} time = 0, 12, 0, _; t = 1, 2, 3, _;`,
  ],
  'a contiguous ragged array': [
    `dimensions: station = 2; obs = 3; variables: ${STATIONS} int count(station); count:sample_dimension = "obs"; int time(obs); float t(obs); ${TIME}
     data: ${PLACES} count = 2, 1; time = 0, 12, 0; t = 1, 2, 3;`,
  ],
  'an indexed ragged array': [
    `dimensions: station = 2; obs = 3; variables: ${STATIONS} int which(obs); which:instance_dimension = "station"; int time(obs); float t(obs); ${TIME}
     data: ${PLACES} which = 1, 0, 0; time = 0, 0, 12; t = 3, 1, 2;`,
  ],
  'one trajectory': [
    `dimensions: time = 3; variables: float lat(time); float lon(time); int time(time); float t(time); ${TIME}
     data: lat = 40, 41, 40; lon = 5, 6, 5; time = 0, 0, 12; t = 1, 3, 2;`,
  ],
  'trajectories in a rectangle': [
    `dimensions: float_ = 2; obs = 2; variables: float lat(float_, obs); float lon(float_, obs); int time(float_, obs); float t(float_, obs); ${TIME} :featureType = "trajectory";
     data: lat = 40, 40, 41, _; lon = 5, 5, 6, _; time = 0, 12, 0, _; t = 1, 2, 3, _;`,
  ],
  'a file for each station, which overlap': [
    one(40, 5, [0, 12], [1, 2]),
    one(41, 6, [0], [3]),
    one(40, 5, [12], [2]),
  ],
};

const rowsOf = ({ times, lat, lon, values }) =>
  Array.from(values, (value, i) => [value, times[i], lat[i], lon[i]])
    .filter(([value]) => !Number.isNaN(value))
    .sort();

for (const [name, bodies] of Object.entries(LAYOUTS)) {
  withNetcdf(`points are read from ${name}`, async (t) => {
    const paths = ncgenAll(await scratch(t), bodies);
    t.true(await holdsPoints(paths));
    const points = await readPoints(paths);
    t.like(points, { name: 't', units: 'K' });
    t.deepEqual(rowsOf(points), [
      [1, 1, 40, 5],
      [2, 1.5, 40, 5],
      [3, 1, 41, 6],
    ]);
  });
}

withNetcdf('a grid holds no points, even a curvilinear one', async (t) => {
  const curved = `dimensions: time = 2; a = 2; b = 2; variables: float lat(a, b); float lon(a, b); int time(time); float t(time, a, b); ${TIME}`;
  for (const path of ncgenAll(await scratch(t), [
    curved,
    onGrid('time = 2;', `int time(time); float t(time, lat, lon); ${TIME}`),
  ]))
    t.false(await holdsPoints([path]));
});

withNetcdf('the depths of profiles are not mixed, and a station gives its covariates', async (t) => {
  const [path] = ncgenAll(await scratch(t), [
    `dimensions: station = 2; depth = 2; variables: ${STATIONS} float floor(station); float depth(depth); int time(station); float t(station, depth); ${TIME}
     data: ${PLACES} floor = 70, 80; depth = 1, 50; time = 0, 12; t = 1, 2, 3, 4;`,
  ]);
  await t.throwsAsync(readPoints(path, { variable: 't' }), { message: /mixes rows whose depth is 1, 50/ });
  for (const choice of [{ level: 50 }, { keep: 'depth>10' }])
    t.like(await readPoints(path, { ...choice, covariate: 'floor' }), {
      values: Float64Array.of(2, 4),
      covariates: { floor: Float64Array.of(70, 80) },
    });
});

withNetcdf('a file of stations that is damaged is refused or whole, and a huge one is refused', async (t) => {
  const path = await scratch(t);
  for (const [body] of [LAYOUTS['a contiguous ragged array'], LAYOUTS['an indexed ragged array']])
    await eachDamaged(await readFile(ncgen(path('whole.nc'), body)), 200, async (bytes, isCut) => {
      await writeFile(path('bad.nc'), bytes);
      const points = await readStations({ paths: [path('bad.nc')] }).catch((error) =>
        isRefusal(t, error, 'bad.nc'),
      );
      if (points)
        t.true(
          !isCut &&
            [points.times, points.lat, points.lon].every(
              (list) => list.length === points.values.length && list.every(Number.isFinite),
            ),
        );
    });
  const [huge] = ncgenAll(path, [
    `dimensions: obs = 900000000; variables: float lat; float lon; int time(obs); float t(obs); ${TIME}`,
  ]);
  await t.throwsAsync(readPoints(huge), { code: 'ERR_LIMIT', message: /900000000 points/ });
});
