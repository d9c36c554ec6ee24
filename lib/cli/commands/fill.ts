import { command } from '../flags.js';

export const fill = command('fill', 'fill the gaps in a field', 'sst.nc -o filled.nc');
