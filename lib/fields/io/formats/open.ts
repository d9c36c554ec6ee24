// Opens a file of fields. Its format is told by its content, not by its name.
import { closeSync, constants, fstatSync, openSync, readSync } from 'node:fs';
import { explained, InputError, messageOf, UsageError } from '../../../core/errors.js';
import { fileError, isStumble, isTiff, readBytes } from '../../../files/files.js';
import { onDisk } from '../../../files/names.js';
import { openClassic } from './classic.js';
import { openHdf5 } from './hdf5.js';
import { checkVariables, CUT_SHORT, type Contents, type OpenFile } from './types.js';

/** Enough to pass the heading of a weather bulletin, which may come before a GRIB message. */
const START_BYTES = 128;

/* eslint-disable no-control-regex -- the formats' signatures */
/** How the formats that are not read begin, and what to do with each. */
const UNREAD: [start: RegExp, remedy: string][] = [
  [/GRIB[^]{3}[^\s -~]/, 'it is GRIB, which is not read. Convert it with: cdo -f nc4 copy IN.grib OUT.nc'],
  [
    /^\x0e\x03\x13\x01/,
    'it is HDF4, which is not read. List its layers with gdalinfo, and convert one with: gdal_translate LAYER OUT.tif',
  ],
  [
    /^(\x1f\x8b|PK\x03\x04|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd)/,
    'it is compressed, or an archive. Unpack it first',
  ],
  [/^\s*<(!doctype|html|\?xml)/i, 'it is a web page, as a download gives without a login. Download it again'],
];
/* eslint-enable no-control-regex */

async function open(path: string, descriptor: number): Promise<OpenFile> {
  const status = fstatSync(descriptor);
  if (status.isDirectory()) return (await import('./zarr.js')).openZarr(path);
  if (!status.isFile()) throw new InputError('it is a pipe or a device. Name a file');
  const read = (offset: number, length: number): Buffer => {
    const part = Buffer.alloc(length);
    return part.subarray(0, length && readSync(descriptor, part, 0, length, offset));
  };
  const bytes = read(0, START_BYTES);
  const start = bytes.toString('latin1');
  if (start.startsWith('HDF', 1)) {
    // The HDF5 library opens only names that are UTF-8.
    return openHdf5(onDisk(path) === path ? path : await readBytes(path));
  }
  if (start.startsWith('CDF') && [1, 2, 5].includes(bytes[3])) return openClassic(descriptor, status.size);
  if (isTiff(bytes)) return (await import('./geotiff.js')).openGeotiff({ size: status.size, read }, path);
  const remedy = UNREAD.find(([pattern]) => pattern.test(start))?.[1];
  throw new InputError(remedy ?? 'it is not a NetCDF file, a GeoTIFF or a Zarr store');
}

/** Keeps a file open during `work`, whose errors then name it. */
export async function withFile<T>(path: string, work: (file: Contents) => T | Promise<T>): Promise<T> {
  let descriptor: number | undefined;
  let file: OpenFile | undefined;
  try {
    // Opening a pipe would otherwise wait for its writer.
    descriptor = openSync(onDisk(path), constants.O_RDONLY | constants.O_NONBLOCK);
    file = await open(path, descriptor);
    checkVariables(file.variables.size);
    return await work(file);
  } catch (cause) {
    if (cause instanceof UsageError) throw cause;
    if ((cause as NodeJS.ErrnoException | undefined)?.syscall) throw fileError('read', path, cause);
    const isDamage = isStumble(cause) || /^(HDF5-DIAG|$)/.test(messageOf(cause));
    const reason = isDamage ? CUT_SHORT : messageOf(cause).replace(/\.$/, '');
    throw fileError('read', path, explained(reason, cause, 'ERR_INPUT'));
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
    file?.[Symbol.dispose]?.();
  }
}
