import test from 'ava';
import fc from 'fast-check';
import { openCpu } from '../../../dist/images/kernels/open.js';
import { callMorph } from '../../../dist/images/kernels/morph.js';
import { principalComponents } from '../../../dist/images/morph/components.js';
import { coarsestGrid, fitWarps, gridFor, refined } from '../../../dist/images/morph/correspond.js';
import { bend, unwarp } from '../../../dist/images/morph/deform.js';
import { describe, smoothed } from '../../../dist/images/morph/maps.js';
import { findWarps, featureMapsOf } from '../../../dist/images/morph/morph.js';
import { dot } from '../../reference/algebra.js';
import { displacement, lookUp } from '../../reference/warps.js';
import { mirrorImage } from '../../support/images.js';
import { close, joined, seeded, split } from '../../support/numbers.js';
import { onEachTarget } from '../../support/targets.js';

const render = ({ width, height }, valueAt) =>
  Float32Array.from({ length: width * height }, (_, i) => valueAt(i % width, Math.floor(i / width)));

/** Spots all over, as a formula, so that a warped copy needs no resampling. */
function spotted({ width, height }) {
  const random = seeded(3);
  const spots = Array.from({ length: (width * height) / 40 }, () => [
    width * (1.2 * random.uniform() - 0.1),
    height * (1.2 * random.uniform() - 0.1),
    4 + 12 * random.uniform(),
    random.normal(),
  ]);
  return (x, y) =>
    spots.reduce(
      (total, [left, top, area, gain]) => total + gain * Math.exp(-((x - left) ** 2 + (y - top) ** 2) / area),
      0,
    );
}

onEachTarget(
  'planted warps and flips are recovered within half a pixel',
  async (t, backend, { emulated }) => {
    const size = emulated ? { width: 26, height: 20 } : { width: 64, height: 48 };
    const pattern = spotted(size);
    // Each image shows at p what the pattern has at p - shift(p).
    const shifts = [1, -1].flatMap((sign) => {
      const most = (sign * size.width) / 25;
      return [
        (x, y) => [most * Math.sin((4 * y) / size.height), most * Math.cos((3 * x) / size.width)],
        (x, y) => [most * (y / size.height - 0.3), most * Math.sin((5 * x) / size.width)],
      ];
    });
    const images = shifts.map((shift) => ({
      ...size,
      data: render(size, (x, y) => pattern(x - shift(x, y)[0], y - shift(x, y)[1])),
    }));
    const stack = Float32Array.from(joined(images.with(2, mirrorImage(images[2])).map(({ data }) => data)));
    const grid = gridFor(size);
    const errorOf = ({ warps }) => {
      const misses = split(warps, grid.length).flatMap((warp, i) => [
        ...render(size, (x, y) => {
          const [across, down] = displacement(warp, grid, size, x, y);
          const planted = shifts[i](x + across, y + down);
          return Math.hypot(across - planted[0], down - planted[1]);
        }),
      ]);
      return Math.sqrt(dot(misses, misses) / misses.length);
    };

    const { template } = await findWarps(backend, render(size, pattern), size, {});
    const fitted = await fitWarps(backend, await featureMapsOf(backend, stack, size, 2), template, {
      size,
      views: 2,
    });
    for (const found of [fitted, await findWarps(backend, stack, size, {})]) {
      t.deepEqual([...found.flips], [0, 0, 1, 0]);
      t.true(errorOf(found) < 0.5, `${errorOf(found)} pixels`);
    }
  },
);

onEachTarget("a comparison's sums are those of plain float64 loops", async (t, backend) => {
  const cells = { rows: 5, columns: 7 };
  const size = { width: 7, height: 5 };
  const grid = coarsestGrid(size);
  const random = seeded(4);
  const maps = random.floats(3 * 35 * 16).map((value, i) => (i % 16 === 15 ? 1 : value));
  const warps = random.floats(3 * grid.length, 0.15);
  const sums = new Float32Array(4 * 2 * grid.length);
  const mean = await backend.createArray(35 * 16);
  const trials = Int32Array.of(0, 0, 2, 1, 1, 0);
  await callMorph('match', {
    backend,
    ...cells,
    ...grid.basis(size),
    maps: await backend.upload(maps),
    trials,
    warps,
    mean,
    sums,
  });

  const places = Array.from({ length: 35 }, (_, i) => [i % 7, Math.floor(i / 7)]);
  const warped = split(warps, grid.length).map((warp, i) =>
    places.map(([x, y]) => {
      const [across, down] = displacement(warp, grid, size, x, y);
      return lookUp(split(maps, 35 * 16)[trials[2 * i]], cells, x + across, y + down);
    }),
  );
  const template = places.map((_, i) =>
    warped[0][i].map((value, c) =>
      c < 15 ? (value + warped[1][i][c]) / (warped[0][i][15] + warped[1][i][15] + 0.01) : 0,
    ),
  );
  close(t, await mean.read(), joined(template), 1e-5);

  const slope = (i, at, side, stride) => {
    const [before, after] = [Number(at > 0), Number(at + 1 < side)];
    return template[i + after * stride].map(
      (value, c) => ((value - template[i - before * stride][c]) * side) / (before + after),
    );
  };
  const expected = [0, 1, 2, 3].map(() => new Float64Array(2 * grid.length));
  places.forEach(([x, y], i) => {
    const [across, down] = [slope(i, x, 7, 1), slope(i, y, 5, 7)];
    const terms = warped.map((cellsOf, trial) => {
      const image = cellsOf[i].with(15, 0);
      const gap = image.map((value, c) => value - cellsOf[i][15] * template[i][c]);
      const others = template[i].map((value, c) => value - warped[trials[2 * trial + 1]][i][c] / 2);
      return [dot(gap, across), dot(gap, down), dot(image, others), dot(image, image)];
    });
    terms.push([dot(across, across), dot(across, down), dot(down, down), dot(template[i], template[i])]);
    for (let point = 0; point < grid.length / 2; point++) {
      const share =
        displacement(new Float64Array(grid.length).with(2 * point, 1), grid, size, x, y)[0] / size.width;
      terms.forEach((own, trial) =>
        own.forEach((term, k) => (expected[trial][4 * point + k] += share * term)),
      );
    }
  });
  close(t, sums, joined(expected), 1e-5);
});

onEachTarget(
  'maps answer to the right orientation, mirror with their image, and smooth to their mean',
  async (t, backend) => {
    const cells = { rows: 12, columns: 13 };
    const size = { width: 26, height: 24 };
    const stripes = render(
      size,
      (x, y) => 4 * Math.cos((Math.PI / 2) * (y * Math.cos(Math.PI / 6) + x * Math.sin(Math.PI / 6))),
    );
    const maps = await describe(backend, stripes, cells, 2);
    const values = await maps.data.read();
    const strongest = split(values, 12 * 13 * 16).map((map) => {
      const centre = [...split(map, 16)[6 * 13 + 6].slice(0, 6)];
      return centre.indexOf(Math.max(...centre));
    });
    t.deepEqual(strongest, [1, 5]);
    close(
      t,
      values,
      await (await describe(await openCpu(1, 'portable'), stripes, cells, 2)).data.read(),
      2e-3,
    );

    const flat = split(await (await smoothed(backend, maps, 0.3, 1e4)).data.read(), 16)[0];
    const own = split(values, 16).slice(0, 12 * 13);
    close(
      t,
      flat,
      [...flat].map((_, c) => own.reduce((total, cell) => total + cell[c], 0) / own.length),
      1e-4,
    );
  },
);

test('a warp never folds, however wild its control points were', (t) => {
  const size = { width: 30, height: 17 };
  const grid = gridFor(size);
  const property = fc.property(
    fc.nat(),
    fc.double({ min: 0.001, max: 2, noNaN: true }),
    (seed, deviation) => {
      const warp = grid.unfold(seeded(seed).floats(grid.length, deviation));
      return render(size, (x, y) => {
        const [here, right, below] = [
          [x, y],
          [x + 0.01, y],
          [x, y + 0.01],
        ].map(([a, b]) => displacement(warp, grid, size, a, b));
        return (
          ((0.01 + right[0] - here[0]) * (0.01 + below[1] - here[1]) -
            (right[1] - here[1]) * (below[0] - here[0])) /
          1e-4
        );
      }).every((determinant) => determinant > 0.039);
    },
  );
  t.notThrows(() => fc.assert(property, { seed: 1, numRuns: 20 }));
});

test('unwarping reads each image at its warp, and bending undoes it', async (t) => {
  const backend = await openCpu();
  const size = { width: 60, height: 44 };
  const coarse = seeded(2).floats(coarsestGrid(size).length, 0.04);
  const wave = (x, y) => Math.sin(x / 5) + Math.cos(y / 4 + x / 9);
  const inner = (image) => image.filter((_, i) => Math.abs((i % 60) - 30) < 22 && Math.abs(i / 60 - 22) < 15);
  for (const flip of [0, 1]) {
    const warps = { warps: refined(size, coarse), flips: Int32Array.of(flip) };
    const framed = await unwarp(backend, render(size, wave), size, warps);
    const expected = render(size, (x, y) => {
      const [across, down] = displacement(coarse, coarsestGrid(size), size, x, y);
      return wave(flip ? 59 - x - across : x + across, y + down);
    });
    close(t, inner(framed), inner(expected), 0.01);
    close(t, inner(await bend(backend, framed, size, warps)), inner(render(size, wave)), 0.02);
  }
});

test('planted components are found, from few examples and from many', async (t) => {
  const backend = await openCpu();
  const axes = [5, 2].map((deviation, k) =>
    Array.from(
      { length: 40 },
      (_, i) => (deviation * Math.cos((Math.PI * (k + 1) * (i + 0.5)) / 40)) / Math.sqrt(20),
    ),
  );
  for (const count of [8, 400]) {
    const random = seeded(count);
    // These have mean 0 and variance 1, and are uncorrelated, exactly.
    const latents = Array.from({ length: count }, (_, i) => [1 - 2 * (i % 2), 1 - (i & 2)]);
    const data = joined(
      latents.map(([a, b]) =>
        axes[0].map((value, i) => 7 + a * value + b * axes[1][i] + 0.001 * random.normal()),
      ),
    );
    const { rank, loadings, scores } = await principalComponents(backend, Float32Array.from(data), 40, 2);
    const [mean, ...found] = split(loadings, 40);
    const signs = found.map((axis, k) => Math.sign(dot(axis, axes[k])));
    t.is(rank, 2);
    close(t, mean, Array(40).fill(7), 1e-3);
    close(t, joined(found), joined(axes.map((axis, k) => axis.map((value) => signs[k] * value))), 2e-3);
    close(t, scores, joined(latents.map((z) => z.map((value, k) => signs[k] * value))), 2e-3);
  }
});
