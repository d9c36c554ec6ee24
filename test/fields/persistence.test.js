// The terms that link the steps, against dense Gaussian conditioning.
import test from 'ava';
import fc from 'fast-check';
import { fitPpca } from 'sparse-frame';
import { bandOf, correlationOf, fitKernel } from '../../dist/fields/covariance/kernel.js';
import { Separable } from '../../dist/fields/inference/separable.js';
import { dot } from '../reference/algebra.js';
import { condition, identity } from '../reference/ppca.js';
import { cloudy, counting } from '../support/fields.js';
import { close, seeded } from '../support/numbers.js';

const TIMES = Float64Array.of(0, 1, 2, 2.5, 4, 5, 8, 9);
const SITES = 4;
const KERNEL = [
  { weight: 0.6, timescale: 1.5, smooth: true, period: 0 },
  { weight: 0.3, timescale: 6, smooth: false, period: 3 },
];
const inTime = (apart) =>
  apart === 0
    ? 1
    : 0.6 * (1 + apart / 1.5) * Math.exp(-apart / 1.5) +
      0.3 * Math.exp(-apart / 6) * Math.cos((2 * Math.PI * apart) / 3);

/** The covariance w w' + D, and its inverse as a sparse matrix less one outer product. */
function inSpace(random) {
  const loadings = counting(SITES).map(random.normal);
  const variances = counting(SITES).map(() => 0.3 + random.uniform());
  const pulled = loadings.map((loading, site) => loading / variances[site]);
  const precision = {
    rowStarts: Int32Array.from(counting(SITES + 1)),
    columns: Int32Array.from(counting(SITES)),
    entries: Float64Array.from(variances, (variance) => 1 / variance),
    rank: 1,
    factors: Float64Array.from(pulled, (value) => value / Math.sqrt(1 + dot(pulled, loadings))),
  };
  return { precision, between: (a, b) => loadings[a] * loadings[b] + (a === b ? variances[a] : 0) };
}

/** Conditions the lattice of sites x steps on its known values. */
function dense(between, values, known) {
  const steps = TIMES.length;
  const covariance = values.map((_, a) =>
    values.map(
      (__, b) =>
        between(Math.floor(a / steps), Math.floor(b / steps)) *
        inTime(Math.abs(TIMES[a % steps] - TIMES[b % steps])),
    ),
  );
  const seen = counting(values.length).filter((i) => known[i]);
  const rows = identity(values.length).filter((_, i) => known[i]);
  return condition(
    { mean: values.map(() => 0), covariance },
    rows,
    seen.map((i) => values[i]),
    seen.map(() => 0),
  );
}

test('the gaps of a lattice, and the variances along its series, equal those of dense conditioning', async (t) => {
  const order = TIMES.length - 1;
  const check = async (seed) => {
    const random = seeded(seed);
    const { precision, between } = inSpace(random);
    const values = counting(SITES * TIMES.length).map(random.normal);
    const known = Uint8Array.from(values, (_, i) =>
      Number(i === 0 || (i % TIMES.length !== 3 && random.uniform() < 0.6)),
    );
    const gaps = new Separable(bandOf(KERNEL, TIMES, order), order, known);

    const linked = Float64Array.from(values);
    await gaps.condition(precision, linked, { tolerance: 1e-13, iterations: 200 });
    close(t, linked, dense(between, values, known).mean, 1e-8);

    const alone = Float64Array.from(values);
    const { mean, covariance } = dense((a, b) => Number(a === b), values, known);
    gaps.interpolate(alone);
    close(t, alone, mean, 1e-9);
    close(
      t,
      gaps.shares(),
      covariance.map((row, i) => row[i]).filter((_, i) => !known[i]),
      1e-9,
    );
  };
  await fc.assert(fc.asyncProperty(fc.integer({ min: 1, max: 1e6 }), check), { numRuns: 8, seed: 1 });
});

test('one earlier step is all that an exponential kernel needs', (t) => {
  const kernel = [{ weight: 1, timescale: 2, smooth: false, period: 0 }];
  const known = Uint8Array.of(1, 0, 0, 1, 0, 1, 0, 0);
  const [short, long] = [1, 7].map((order) =>
    new Separable(bandOf(kernel, TIMES, order), order, known).shares(),
  );
  close(t, short, long, 1e-10);
  close(t, [short.at(-1)], [1 - Math.exp((-2 * (9 - 5)) / 2)], 1e-10);
});

test("a kernel is fitted to an autoregression's correlations", (t) => {
  const random = seeded(2);
  const series = counting(40).map(() => {
    let value = random.normal();
    return counting(600).map(() => (value = 0.8 * value + 0.6 * random.normal()));
  });
  const kernel = fitKernel(
    { times: Float64Array.from(counting(600)), sites: 40, at: (site, step) => series[site][step] },
    [],
  );
  for (const lag of [1, 3, 10]) t.true(Math.abs(correlationOf(kernel, lag) - 0.8 ** lag) < 0.04, `${lag}`);
});

test('with a cycle and a covariate, the exact posterior is still dense conditioning', async (t) => {
  const { field } = cloudy({ width: 5, height: 4, steps: 28 });
  const height = Float64Array.from(counting(20), (cell) => Math.cos(cell * cell));
  const data = Float64Array.from(
    field.data,
    (value, i) => value + 2 * height[i % 20] + 3 * Math.sin((2 * Math.PI * Math.floor(i / 20)) / 7),
  );
  const all = { ...field, data, covariates: { height } };
  const model = await fitPpca(all, { period: 7, covariate: 'height' });
  const step = { ...all, times: [3], data: data.slice(60, 80) };
  // Where nothing is observed, the posterior is the prior, whose mean has the cycle and the covariate.
  const { mean: prior } = await model.posterior({ ...step, data: step.data.map(() => NaN) }, { exact: true });
  const cells = counting(20).filter((cell) => !Number.isNaN(prior[cell]));
  const trend = cells.map(
    (cell) => prior[cell] - model.mean[cell] - 2 * height[cell] - 3 * Math.sin((6 * Math.PI) / 7),
  );
  t.true(Math.max(...trend) - Math.min(...trend) < 2 && Math.abs(trend[0]) < 1.5, `${trend}`);

  const { covariance } = await model.joint();
  const seen = counting(cells.length).filter((i) => !Number.isNaN(step.data[cells[i]]));
  const { measurementVariance, variance } = model.describe();
  const expected = condition(
    { mean: [...cells.map((cell) => prior[cell]), ...Array(model.rank).fill(0)], covariance },
    seen.map((i) => identity(covariance.length)[i]),
    seen.map((i) => step.data[cells[i]]),
    seen.map((i) => (measurementVariance * model.residualVariance[cells[i]]) / variance),
  );
  const { mean, standardError } = await model.posterior(step, { exact: true });
  close(
    t,
    cells.map((cell) => mean[cell]),
    expected.mean.slice(0, cells.length),
    1e-8,
  );
  close(
    t,
    cells.map((cell) => standardError[cell] ** 2),
    cells.map((_, i) => expected.covariance[i][i]),
    1e-7,
  );
});
