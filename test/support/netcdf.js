import { execFileSync, spawnSync } from 'node:child_process';
import test from 'ava';

/** For tests that need NetCDF's own tools (Debian's netcdf-bin). CI never skips them. */
export const withNetcdf = process.env.CI || !spawnSync('ncgen', ['-h']).error ? test : test.skip;

/** Writes a file from the body of its CDL. */
export function ncgen(path, body, kind = 'classic') {
  execFileSync('ncgen', ['-k', kind, '-o', path], { input: `netcdf x {\n${body}\n}` });
  return path;
}

export const ncdump = (...args) => execFileSync('ncdump', args, { encoding: 'utf8' });

export const cdl = (values) => Array.from(values, (value) => (Number.isNaN(value) ? '_' : value)).join();
