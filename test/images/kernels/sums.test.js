import { dot } from '../../reference/algebra.js';
import { close, seeded, split } from '../../support/numbers.js';
import { onEachTarget } from '../../support/targets.js';

const WIDTH = 301;
const values = seeded(1).floats(7 * WIDTH);

onEachTarget('the sum of squares matches float64', async (t, backend) => {
  close(t, [await (await backend.upload(values)).energy()], [dot(values, values)], 1e-12);
});

onEachTarget('rows go to their groups in turn, from either memory', async (t, backend) => {
  for (const [groups, absolute] of [
    [1, true],
    [2, false],
    [9, false],
  ]) {
    const expected = new Float64Array(groups * WIDTH);
    split(values, WIDTH).forEach((row, r) =>
      row.forEach((value, i) => (expected[(r % groups) * WIDTH + i] += absolute ? Math.abs(value) : value)),
    );
    for (const from of [values, await backend.upload(values)])
      close(t, await backend.sumRows(from, WIDTH, { groups, absolute }), expected, 1e-6);
  }
});
