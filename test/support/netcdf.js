import { execFileSync } from 'node:child_process';
import { needing } from './programs.js';

/** For tests that need NetCDF's own tools (Debian's netcdf-bin). */
export const withNetcdf = needing('ncgen').test;

/** Writes a file from the body of its CDL. */
export function ncgen(path, body, kind = 'classic') {
  execFileSync('ncgen', ['-k', kind, '-o', path], { input: `netcdf x {\n${body}\n}` });
  return path;
}

export const ncdump = (...args) => execFileSync('ncdump', args, { encoding: 'utf8' });

export const cdl = (values) => Array.from(values, (value) => (Number.isNaN(value) ? '_' : value)).join();

/** A file's body with a grid of 2 x 2, to which a test adds its own dimensions, variables and data. */
export const onGrid = (dimensions, variables, data = '') => `dimensions: lat = 2; lon = 2; ${dimensions}
  variables: float lat(lat); lat:units = "degrees_north"; float lon(lon); lon:units = "degrees_east"; ${variables}
  data: lat = 0, 1; lon = 10, 11; ${data}`;

/** Writes each body as a NetCDF-4 file, and gives their paths. */
export const ncgenAll = (path, bodies) => bodies.map((body, i) => ncgen(path(`${i}.nc`), body, 'netCDF-4'));
