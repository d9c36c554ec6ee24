// Tests on real fields, which are not in this repository. They run when SPARSE_FRAME_DATA names the
// folder that docs/gap-filling.md describes.
import { join } from 'node:path';
import test from 'ava';
import { fill, readField } from 'sparse-frame';
import { scored } from '../support/fields.js';
import { scratch } from '../support/images.js';
import { close } from '../support/numbers.js';

const root = process.env.SPARSE_FRAME_DATA;
const withData = root ? test : test.skip;
const file = (...names) => join(root, 'earth', ...names);

/** From Python's netCDF4: the variable, its size, how many values are not masked, and the sum of value * cos(index). */
const EXPECTED = {
  'byte_signed.nc': ['v', 27, 27, 10.9581498957],
  'cdf5.nc': ['v', 27, 27, 10.9581498957],
  'hgt_djf.nc': ['z', 92365, 92365, 7046.709787364],
  'landsat2.nc': ['refl', 951390, 340266, 5.363711811138],
  'nc4_bigendian.nc': ['v', 27, 27, 10.9581498957],
  'occci_chl_monthly.nc': ['chlor_a', 107100, 82090, -3.521827428918],
  'oisst_reduced.nc': ['sst', 16200, 11752, -111.9019067508],
  'ostia_monthly_packed.nc': ['surface_temperature', 419904, 308934, -1044.881907522],
  'short_odd.nc': ['v', 27, 27, 10.9581498957],
  'short_odd_record.nc': ['v', 27, 27, 10.9581498957],
  'short_only_record.nc': ['v', 27, 27, 10.9581498957],
  'sst_ndjfm_anom.nc': ['sst', 27000, 22500, 60.01099187296],
};

withData('every file reads as netCDF4 reads it, or is refused with the cause', async (t) => {
  for (const [name, [variable, size, count, sum]] of Object.entries(EXPECTED)) {
    const { data } = await readField(file('files', name), { variable });
    t.deepEqual([data.length, data.filter(Number.isFinite).length], [size, count], name);
    close(t, [data.reduce((total, value, i) => total + (value * Math.cos(i) || 0), 0)], [sum], 1e-9, name);
  }
  await t.throwsAsync(readField(file('files', 'nc4_zstd.nc')), { message: /compressed with zstd/ });
});

for (const [name, most] of Object.entries({ alboran: 0.21, chl: 0.117, ostia: 0.31 })) {
  withData(
    `the hidden values of ${name} are filled better than DINEOF fills them, with honest errors`,
    async (t) => {
      const output = (await scratch(t))('out.nc');
      await fill(file('holdout', `${name}.train.nc`), { output });
      const [truth, mean] = await Promise.all(
        [file('holdout', `${name}.truth.nc`), output].map((path) => readField(path)),
      );
      const error = await readField(output, { variable: `${mean.name}_standard_error` });
      const { rmse, coverage } = scored(truth.data, mean.data, error.data);
      t.true(rmse <= most && coverage >= 0.92 && coverage <= 0.98, `${rmse} ${coverage}`);
    },
  );
}
