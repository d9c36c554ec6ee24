// The timed benchmarks, to try a machine with. They need no data, and they report times without judging them.
import test from 'ava';
import { cellsOf, HEADINGS, INPUTS, measureFeatures } from '../../scripts/bench/commands.js';
import { machineRates, tableRow } from '../../scripts/bench/measure.js';
import { targets, TIGERS } from '../../scripts/bench/targets.js';
import { scratch } from '../support/images.js';

const backend = process.env.SPARSE_FRAME_TEST_GPU === '1' ? 'cuda' : 'cpu';
const setupFor = async (t) => ({
  backend,
  data: process.env.SPARSE_FRAME_DATA,
  scratch: (await scratch(t))(),
});

test.serial('the published settings', async (t) => {
  for await (const cells of targets(TIGERS, await setupFor(t))) {
    t.log(tableRow(cells));
    if (cells[0] === 'Learning') t.true(parseFloat(cells.at(-1).split(' ').at(-1)) < 5, 'the fit is poor');
  }
});

for (const size of Object.keys(INPUTS)) {
  test.serial(`every command on the ${size} input`, async (t) => {
    const setup = await setupFor(t);
    t.log(tableRow(HEADINGS));
    for await (const row of measureFeatures(
      size,
      setup,
      backend === 'cpu' ? machineRates(setup.scratch) : undefined,
    )) {
      t.log(tableRow(cellsOf(row)));
      t.true(row.seconds > (row.floor ?? 0), `${row.name} cannot have done its work in that time`);
    }
  });
}
