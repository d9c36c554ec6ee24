import {
  columnProducts,
  orthonormal,
  rowProducts,
  solve,
  times,
} from '../../../dist/images/kernels/algebra.js';
import { foldFilters } from '../../../dist/images/recognition/extractor.js';
import * as reference from '../../reference/features.js';
import { close, joined, seeded, split } from '../../support/numbers.js';
import { once, onEachTarget } from '../../support/targets.js';

const bands = [
  { scale: 0.4, reach: 4, samples: 2 },
  { scale: 0.6, reach: 5, samples: 1 },
];

async function extract(backend, stack, { rows, columns, inset, radius }, count = 1) {
  const folded = await foldFilters(bands);
  const data = new Float32Array(count * rows * columns * 32);
  const filters = { ...folded, taps: await backend.upload(folded.taps), inset, radius };
  await backend.extract(stack, filters, { rows, columns, data });
  return data;
}

for (const [count, grid] of [
  [1, { rows: 1, columns: 1, inset: 3, radius: 3 }],
  [27, { rows: 3, columns: 5, inset: 4, radius: 1 }],
  [1, { rows: 19, columns: 67, inset: 6, radius: 2 }],
]) {
  const pixels = (4 * grid.rows + 2 * grid.inset) * (4 * grid.columns + 2 * grid.inset);
  const stack = seeded(count).floats(count * pixels);
  const expected = once(() =>
    joined(split(stack, pixels).map((image) => reference.extract(image, bands, grid))),
  );
  onEachTarget(
    `features of ${count} x ${grid.rows} x ${grid.columns} cells match float64`,
    async (t, backend, target) => {
      const features = await extract(backend, stack, grid, count);
      close(t, features, expected(), 1e-5);
      t.deepEqual(await extract(await target.open(1), stack, grid, count), features);
    },
  );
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

onEachTarget('dense windows score as the same terms do in float64', async (t, backend) => {
  for (const [seed, channels, windowRows, windowColumns, height, pool] of [
    [1, 1, 1, 1, 1, 1],
    [2, 5, 3, 7, 23, 1],
    [3, 48, 2, 2, 7, 7],
    [4, 17, 6, 1, 11, 2],
  ]) {
    const maps = { rows: 5, columns: 4, channels, data: seeded(seed).floats(2 * 20 * channels) };
    const volume = windowRows * windowColumns * channels;
    const [origins, weights] = [Int32Array.of(0, 0, -2, 1, 3, -6), seeded(9).floats(3 * volume)];
    const terms = Array.from(weights, (_, i) => {
      const [template, cell] = [Math.floor(i / volume), Math.floor((i % volume) / channels)];
      const [top, left] = origins.subarray(2 * template);
      return [i % channels, top + Math.floor(cell / windowColumns), left + (cell % windowColumns)];
    }).flat();
    const anchors = { top: -(height >> 1), left: -1, height, width: 7 };
    const expected = reference.scan(
      maps,
      { terms, weights, starts: [0, 1, 2, 3].map((i) => i * volume) },
      anchors,
      pool,
    );
    close(
      t,
      await backend.scan(maps, { windowRows, windowColumns, origins, weights }, anchors, pool),
      expected,
      1e-5,
    );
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

  const grid = { rows: 1, columns: 1, radius: 1 };
  await t.throwsAsync(extract(backend, new Float32Array(64), { ...grid, inset: 2 }), { message: /^bands: / });
  await t.throwsAsync(extract(backend, new Float32Array(64), { ...grid, inset: 3 }), {
    message: /^images: /,
  });
});

onEachTarget('products match float64 in every layout, whatever the threads', async (t, backend, target) => {
  for (const [m, k, n] of [
    [1, 1, 1],
    [7, 300, 33],
    [400, 5, 410],
  ]) {
    const [a, b] = [seeded(1).floats(m * k), seeded(2).floats(k * n)];
    const [plainA, turnedA] = [(i, j) => a[i * k + j], (i, j) => a[j * m + i]];
    const [plainB, turnedB] = [(i, j) => b[i * n + j], (i, j) => b[j * k + i]];
    close(t, await times(backend, a, b, k), reference.product(plainA, plainB, m, k, n), 1e-5);
    close(t, await rowProducts(backend, a, b, k), reference.product(plainA, turnedB, m, k, n), 1e-5);
    close(t, await columnProducts(backend, a, b, k), reference.product(turnedA, plainB, m, k, n), 1e-5);
    const own = reference.product(plainA, (i, j) => plainA(j, i), m, k, m);
    close(t, await rowProducts(backend, a, a, k), own, 1e-5);
    t.deepEqual(await times(await target.open(1), a, b, k), await times(backend, a, b, k));
  }
});

onEachTarget('solutions give back their right-hand sides', async (t, backend) => {
  for (const [count, sides, size] of [
    [1, 101, 37],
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
        (i, k) => matrices[s][i * size + k],
        (k, j) => x[k * sides + j],
        size,
        size,
        sides,
      ),
    );
    close(t, joined(back), values, 1e-5);
  }
});

onEachTarget('orthonormal rows have the identity for their products', async (t, backend) => {
  const vectors = await orthonormal(backend, seeded(5).floats(3 * 20), 20);
  close(t, await rowProducts(backend, vectors, vectors, 20), [1, 0, 0, 0, 1, 0, 0, 0, 1], 1e-4);
});
