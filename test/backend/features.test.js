import { columnProducts, rowProducts, solve, times } from '../../dist/backend/algebra.js';
import { Dictionary } from '../../dist/frame/dictionary.js';
import * as reference from '../reference/features.js';
import { filtersOf } from '../reference/filters.js';
import { close, joined, seeded, split } from '../support/numbers.js';
import { once, onEachTarget } from '../support/targets.js';

const spec = { scales: [0.3, 0.5], dog: [] };
const floors = Float32Array.of(0.1, 0.5);

for (const [count, width, height, grid] of [
  [1, 4, 4, { rows: 1, columns: 1, inset: 0, radius: 3 }],
  [14, 23, 13, { rows: 2, columns: 5, inset: 3, radius: 1 }],
  [1, 270, 10, { rows: 2, columns: 67, inset: 1, radius: 2 }],
]) {
  const size = { width, height };
  const stack = seeded(width).floats(count * width * height);
  const expected = once(() =>
    joined(
      split(stack, width * height).map((image) =>
        reference.extract(image, size, filtersOf(spec), { ...grid, floors }),
      ),
    ),
  );
  onEachTarget(`features of ${count} images of ${width}x${height} match float64`, async (t, backend) => {
    const bank = await backend.createBank(new Dictionary(spec), size);
    close(t, (await bank.extract(stack, { ...grid, floors })).data, expected(), 1e-5);
  });
}

function randomScan(seed) {
  const random = seeded(seed);
  const from = (least, most) => least + Math.floor(random.uniform() * (most - least + 1));
  const shape = { rows: from(1, 12), columns: from(1, 40), channels: from(1, 5) };
  const data = random.floats(from(1, 8) * shape.rows * shape.columns * shape.channels);
  const starts = [0, 1];
  for (let templates = from(0, 40); templates > 0; templates--) starts.push(starts.at(-1) + from(0, 6));
  const terms = Array.from({ length: starts.at(-1) }, () => [
    from(0, shape.channels - 1),
    from(-4, 4),
    from(-6, 6),
  ]);
  return [
    { ...shape, data },
    {
      terms: Int32Array.from(terms.flat()),
      weights: random.floats(terms.length),
      starts: Int32Array.from(starts),
    },
    { top: from(-5, 3), left: from(-5, 3), height: from(1, 9), width: from(1, 37) },
    from(1, 4),
  ];
}

onEachTarget('scans of any shape match float64, over the edges too', async (t, backend) => {
  for (let seed = 0; seed < 12; seed++) {
    const job = randomScan(seed);
    close(t, await backend.scan(...job), reference.scan(...job), 1e-5, `seed ${seed}`);
  }
});

onEachTarget('wrong features and scans are refused', async (t, backend) => {
  const [maps, matchers, anchors] = randomScan(1);
  const refused = (changes, message) =>
    t.throwsAsync(backend.scan(maps, { ...matchers, ...changes }, anchors), { message });
  await refused({ terms: matchers.terms.with(0, maps.channels) }, /^terms: /);
  await refused({ terms: matchers.terms.with(1, -(2 ** 31)) }, /^terms: /);
  await refused({ starts: matchers.starts.toReversed() }, /^starts: /);
  await refused({ weights: matchers.weights.subarray(1) }, /^weights: /);

  const grid = { rows: 2, columns: 2, inset: 1, radius: 1, floors };
  const bank = await backend.createBank(new Dictionary(spec), { width: 9, height: 8 });
  await t.throwsAsync(bank.extract(new Float32Array(72), grid), { message: /^rows: / });
  const round = await backend.createBank(new Dictionary({ scales: [0.3], dog: [5] }), {
    width: 9,
    height: 9,
  });
  await t.throwsAsync(round.extract(new Float32Array(81), grid), { message: /Gabors alone/ });
});

onEachTarget('products match float64 in every layout, whatever the threads', async (t, backend, target) => {
  for (const [m, k, n] of [
    [1, 1, 1],
    [7, 300, 33],
    [250, 5, 270],
  ]) {
    const [a, b] = [seeded(1).floats(m * k), seeded(2).floats(k * n)];
    const [plainA, turnedA] = [(i, j) => a[i * k + j], (i, j) => a[j * m + i]];
    const [plainB, turnedB] = [(i, j) => b[i * n + j], (i, j) => b[j * k + i]];
    close(t, await times(backend, a, b, k), reference.product(plainA, plainB, m, k, n), 1e-5);
    close(t, await rowProducts(backend, a, b, k), reference.product(plainA, turnedB, m, k, n), 1e-5);
    close(t, await columnProducts(backend, a, b, k), reference.product(turnedA, plainB, m, k, n), 1e-5);
    t.deepEqual(await times(await target.open(1), a, b, k), await times(backend, a, b, k));
  }
});

onEachTarget('solutions give back their right-hand sides', async (t, backend) => {
  for (const [count, sides, size] of [
    [1, 19, 37],
    [5, 1, 6],
  ]) {
    const roots = split(seeded(3).floats(count * size * 2 * size), size * 2 * size);
    const matrices = roots.map((root) =>
      reference.product(
        (i, k) => root[k * size + i],
        (k, j) => root[k * size + j],
        size,
        2 * size,
        size,
      ),
    );
    const values = seeded(4).floats(count * sides * size);
    const solved = split(
      await solve(backend, Float32Array.from(joined(matrices)), values, size),
      sides * size,
    );
    const back = solved.map((x, s) =>
      reference.product(
        (i, k) => x[i * size + k],
        (k, j) => matrices[s][k * size + j],
        sides,
        size,
        size,
      ),
    );
    close(t, joined(back), values, 1e-5);
  }
});
