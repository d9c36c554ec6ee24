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
