import { percent } from '../../core/text.js';
import type { FillOptions } from '../../index.js';
import { action, printable } from '../context.js';
import { command, number, numbers } from '../flags.js';

const repeated = (text: string, earlier: string[] = []): string[] => [...earlier, text];

export const fillCommand = command(
  'fill',
  'fill the gaps in a field, or map point measurements, with standard errors',
  'sst.nc -o filled.nc --report sst.html',
)
  .argument(
    '<inputs...>',
    'NetCDF files or a folder of them, or a CSV file of time, lat, lon, value and optionally error',
  )
  .requiredOption('-o, --output <file>', 'a .nc file, or with --at a .csv file')
  .option('--at <points.csv>', "predict at each row's time, lat and lon")
  .option('--grid <degrees>', 'for CSV input: the side of a cell', number)
  .option('--denoise', 'estimate the observed cells too')
  .option('--report <file.html>', 'draw the input, result, error, components and validation')
  .option('--save <model.npz>', 'keep the model')
  .option('--model <model.npz>', 'use a kept model, with no fit')
  .optionsGroup('What is read:')
  .option('--variable <name>', 'which variable; repeat it to fill several together', repeated)
  .option('--keep <test>', "use only values that pass, such as 'quality_level>=4'; may be repeated", repeated)
  .option('--error-variable <name>', "each value's own standard error", repeated)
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
  .option('--log', 'model the logarithm, as suits chlorophyll')
  .option('--residual <form>', 'spatial, diagonal or isotropic (default: spatial)')
  .option('--iterations <n>', 'the most iterations of the last run of EM', number)
  .action(
    action<FillOptions>(async ({ args, flags, options }) => {
      (await import('../../fields/io/file-thread.js')).startFileThread();
      const { fill } = await import('../../fields/fill.js');
      const { output, save, report } = flags;
      const { model, ...json } = await fill(args, { ...flags, ...options });
      const { variables, cells, explained, log } = model.describe();
      const units = log ? 'in the logarithm' : (model.variables[0].units ?? '');
      const lines = [
        `Filled ${variables} on ${cells} cells in ${json.seconds.toFixed(2)} s, with ${json.rank} components that explain ${percent(explained)}.`,
        ...(json.validationRmse === null
          ? []
          : [`The error in hidden gaps was ${`${json.validationRmse.toPrecision(3)} ${units}`.trim()}.`]),
        `Wrote ${[output, save, report].filter(Boolean).join(', ')}`,
      ];
      return { json, text: lines.map(printable).join('\n') };
    }),
  );
