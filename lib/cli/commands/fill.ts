import { InvalidArgumentError } from 'commander';
import { percent } from '../../core/text.js';
import type { FillOptions } from '../../index.js';
import { action, printable } from '../context.js';
import { command, number, numbers } from '../flags.js';

const repeated = (text: string, earlier: string[] = []): string[] => [...earlier, text];

function bounds(text: string): FillOptions['bounds'] {
  if (text === 'none') return text;
  const ends = text.split(',').map((end) => end.trim());
  if (ends.length !== 2) throw new InvalidArgumentError('Expected LOW,HIGH, such as 0,1 or 0, or none.');
  return [ends[0] ? number(ends[0]) : -Infinity, ends[1] ? number(ends[1]) : Infinity];
}

const period = (text: string, earlier: number[] = []): number[] => [...earlier, ...numbers(text)];

export const fillCommand = command(
  'fill',
  'fill the gaps in a field, or map point measurements, with standard errors',
  'sst.nc -o filled.nc --report sst.html',
)
  .argument(
    '<inputs...>',
    'NetCDF, GeoTIFF or Zarr files, a folder of them, or a CSV or NetCDF file of stations',
  )
  .requiredOption(
    '-o, --output <file>',
    'a .nc or .tif file, a folder/ of GeoTIFFs, or with --at a .csv file',
  )
  .option('--at <points.csv>', "predict at each row's time, lat and lon")
  .option('--grid <degrees>', 'for CSV input: the side of a cell', number)
  .option('--denoise', 'estimate the observed cells too')
  .option('--every <days>', 'write a regular time axis, and fill the steps that are absent', number)
  .option('--draws <n>', 'also write this many draws of the filled field', number)
  .option('--components <file.nc>', 'write the components, their scores and the variance that each explains')
  .option('--report <file.html>', 'draw the input, result, error, components and validation')
  .option('--save <model.npz>', 'keep the model')
  .option('--model <model.npz>', 'use a kept model, with no fit')
  .optionsGroup('What is read:')
  .option('--variable <name>', 'which variable; repeat it to fill several together', repeated)
  .option('--keep <test>', "use only values that pass, such as 'quality_level>=4'; may be repeated", repeated)
  .option('--error-variable <name>', "each value's own standard error", repeated)
  .option('--level <x>', 'one level of a variable that has several (default: all)', number)
  .option(
    '--covariate <name>',
    'a column or a variable, such as elevation, that the mean depends on; may be repeated',
    repeated,
  )
  .option('--points <points.csv>', 'point measurements to add to a gridded input')
  .option('--region <W,S,E,N>', 'read only this area', numbers)
  .option(
    '--mask <name|file.nc>',
    'fill only the cells where this is not zero (default: those ever observed)',
  )
  .option('--min-coverage <share>', 'leave out cells that a smaller share of the steps observed', number)
  .option('--time-step <days>', 'for CSV input: gather points into steps of this length', number)
  .optionsGroup('The model, which chooses these itself unless given:')
  .option('--rank <k>', 'the number of components', number)
  .option('--bounds <low,high>', "possible values; either may be empty, and 'none' lifts them", bounds)
  .option(
    '--period <days>',
    "a cycle in the mean; may be repeated, or 'none' (default: a day and a year are tried)",
    period,
  )
  .option('--log', 'model the logarithm, as suits chlorophyll')
  .option('--residual <form>', 'spatial, diagonal or isotropic (default: spatial)')
  .option('--iterations <n>', 'the most iterations of each run of EM', number)
  .action(
    action<FillOptions>(async ({ args, flags, options }) => {
      (await import('../../fields/io/file-thread.js')).startFileThread();
      const { fill } = await import('../../fields/fill.js');
      const { output, save, report, components } = flags;
      const { model, ...json } = await fill(args, { ...flags, ...options });
      const { variables, cells, explained, log } = model.describe();
      const units = log ? 'in the logarithm' : (model.variables[0].units ?? '');
      const amount = (error: number): string => `${error.toPrecision(3)} ${units}`.trim();
      const { validationRmse, baselines, newPlaceRmse, levels } = json;
      const simple = (['time', 'space'] as const).flatMap((way) => {
        const error = baselines?.[way];
        return typeof error === 'number' ? [`${error.toPrecision(3)} in ${way}`] : [];
      });
      const lines = [
        `Filled ${variables} on ${cells} cells in ${json.seconds.toFixed(2)} s, with ${json.rank} components that explain ${percent(explained)}.`,
        levels && `It has ${levels.length} levels with values, and these figures are the first's.`,
        validationRmse !== null &&
          `The error in hidden gaps was ${amount(validationRmse)}${simple.length > 0 ? `; that of interpolation was ${simple.join(' and ')}` : ''}.`,
        newPlaceRmse !== undefined && `At a place without a station it was ${amount(newPlaceRmse)}.`,
        `Wrote ${[output, save, report, components].filter(Boolean).join(', ')}`,
      ].filter((line) => typeof line === 'string');
      return { json, text: lines.map(printable).join('\n') };
    }),
  );
