// The model's distributions against dense Gaussian conditioning, and its fit against the closed form.
import test from 'ava';
import { fitPpca, PpcaModel } from 'sparse-frame';
import { dot } from '../reference/algebra.js';
import {
  condition,
  identity,
  jointOver,
  leading,
  product,
  smoothCovariance,
  transpose,
} from '../reference/ppca.js';
import { cloudy, counting } from '../support/fields.js';
import { agrees, close, estimate, seeded } from '../support/numbers.js';

const [WIDTH, HEIGHT, RANK] = [6, 4, 2];
const EXACT = { exact: true };
const CELLS = WIDTH * HEIGHT;
const SIZE = CELLS + RANK;
const TIMES = [731582.02, 731583, 731583.25, 731586];
const grid = { x: counting(WIDTH), y: counting(HEIGHT) };
const shape = { range: 4, stiffness: 0.7, anisotropy: 1.5 };
const diagonal = (values) => identity(CELLS).map((row, i) => row.map((one) => one * values[i]));

function example(kind, seed = 1) {
  const random = seeded(seed);
  const normals = (length) => counting(length).map(random.normal);
  const variances = counting(CELLS).map(() => (kind === 'diagonal' ? 0.2 + random.uniform() : 0.3));
  const parameters = {
    ...{
      grid,
      components: [normals(CELLS), normals(CELLS)],
      mean: normals(CELLS),
      measurementVariance: 0.05,
    },
    ...{ latentMean: [0.5, -1], timescales: [2, 0.4], shape: kind === 'spatial' ? shape : undefined },
    variance: kind === 'diagonal' ? variances : 0.3,
    latentCovariance: [
      [2, 0.6],
      [0.6, 0.8],
    ],
  };
  const residual = kind === 'spatial' ? smoothCovariance(WIDTH, HEIGHT, shape, 0.3) : diagonal(variances);

  // A masked field with an empty step, points that move, and rows of an operator, each with its own error.
  const seen = [];
  const observe = (step, cells, weights) => {
    const row = Array(SIZE * TIMES.length).fill(0);
    cells.forEach((cell, i) => (row[step * SIZE + cell] += weights[i]));
    seen.push({ row, value: 2 * random.normal(), error: 0.5 * random.uniform() });
    return seen.at(-1);
  };
  const cells = counting(CELLS * TIMES.length).map((at) => {
    const step = Math.floor(at / CELLS);
    return step === 1 || random.uniform() < 0.6
      ? { value: NaN, error: NaN }
      : observe(step, [at % CELLS], [1]);
  });
  const points = [0, 0, 2, 3].map((step) => {
    const [lon, lat] = [(WIDTH - 1) * random.uniform(), (HEIGHT - 1) * random.uniform()];
    const [first, a, b] = [Math.floor(lat) * WIDTH + Math.floor(lon), lon % 1, lat % 1];
    const weights = [(1 - a) * (1 - b), a * (1 - b), (1 - a) * b, a * b];
    return {
      time: TIMES[step],
      lon,
      lat,
      ...observe(step, [first, first + 1, first + WIDTH, first + WIDTH + 1], weights),
    };
  });
  const linear = [
    [0, [0, 23, 9, 9]],
    [3, counting(CELLS)],
  ].map(([step, members]) => {
    const weights = normals(members.length);
    const { value, error } = observe(step, members, weights);
    return { time: TIMES[step], cells: members, weights, value, error };
  });
  const column = (rows, key) => Float64Array.from(rows, (row) => row[key]);
  const [times, lat, lon, values, errors] = ['time', 'lat', 'lon', 'value', 'error'].map((key) =>
    column(points, key),
  );
  const field = { grid, times: TIMES, data: column(cells, 'value'), errors: column(cells, 'error') };
  const prior = jointOver(TIMES, parameters, residual);
  return {
    ...{ parameters, prior, residual, points, model: PpcaModel.create(parameters) },
    data: { fields: [field], points: { times, lat, lon, values, errors }, linear },
    expected: condition(
      prior,
      seen.map(({ row }) => row),
      seen.map(({ value }) => value),
      seen.map(({ error }) => 0.05 + error ** 2),
    ),
  };
}

const ofCells = (values) => values.filter((_, i) => i % SIZE < CELLS);
const variancesOf = ({ covariance }) => covariance.map((row, i) => row[i]);
const block = (matrix, first, size) =>
  matrix.slice(first, first + size).flatMap((row) => row.slice(first, first + size));

for (const kind of ['isotropic', 'diagonal', 'spatial']) {
  test(`posteriors and the likelihood equal dense conditioning (${kind})`, async (t) => {
    const { model, data, expected, points } = example(kind);
    const { mean, standardError, scores, latent, logLikelihood } = await model.posterior(data, EXACT);
    const equal = (actual, wanted) => close(t, actual, wanted, 1e-10);
    equal(mean, ofCells(expected.mean));
    equal(standardError, ofCells(variancesOf(expected)).map(Math.sqrt));
    latent.forEach(({ covariance }, step) => {
      equal(scores[step], expected.mean.slice(step * SIZE + CELLS, (step + 1) * SIZE));
      equal(covariance.flat(), block(expected.covariance, step * SIZE + CELLS, RANK));
    });
    for (const value of [logLikelihood, await model.logLikelihood(data)])
      close(t, [value], [expected.logLikelihood], 1e-11);

    const between = await model.predict(data, data.points);
    const estimates = points.map(({ row }) => dot(row, expected.mean));
    const errors = points.map(({ row }) => Math.sqrt(dot(row, product([row], expected.covariance)[0])));
    equal(between.estimate, estimates);
    equal(between.standardError, errors);
  });

  test(`the joint, p(u|z) and p(z|u) equal the dense ones (${kind})`, async (t) => {
    const { model, parameters, residual } = example(kind, 2);
    const joint = jointOver([0], parameters, residual);
    const own = await model.joint();
    close(t, own.mean, joint.mean, 1e-12);
    close(t, own.covariance.flat(), joint.covariance.flat(), 1e-11);
    close(
      t,
      [...model.mean, ...model.components[1]],
      [...parameters.mean, ...parameters.components[1]],
      1e-12,
    );
    close(
      t,
      model.latentPrior(0.98).covariance.flat(),
      jointOver(TIMES, parameters, residual)
        .covariance.slice(CELLS, SIZE)
        .flatMap((row) => row.slice(SIZE + CELLS, 2 * SIZE)),
      1e-8,
    );

    const givenZ = condition(joint, identity(SIZE).slice(CELLS), [0.3, 2], [0, 0]);
    const field = await model.fieldGiven([0.3, 2]);
    close(t, field.mean, ofCells(givenZ.mean), 1e-11);
    close(t, field.standardError, ofCells(variancesOf(givenZ)).map(Math.sqrt), 1e-11);

    const u = counting(CELLS).map(Math.cos);
    const givenU = condition(joint, identity(SIZE).slice(0, CELLS), u, Array(CELLS).fill(0));
    const latent = await model.latentGiven(u);
    close(t, latent.mean, givenU.mean.slice(CELLS), 1e-10);
    close(t, latent.covariance.flat(), block(givenU.covariance, CELLS, RANK), 1e-10);
  });
}

test('draws from the prior and the posterior have the right means and covariances', async (t) => {
  const { model, data, prior, expected } = example('spatial');
  const random = seeded(5);
  for (const [options, { mean, covariance }] of [
    [{ times: TIMES }, prior],
    [{ given: data }, expected],
  ]) {
    const draws = await model.draw({ ...options, count: 600 });
    t.deepEqual(await model.draw(options), [draws[0]]);
    const vectors = draws.map(({ z, u }) => u.flatMap((values, step) => [...values, ...z[step]]));
    // Random directions mix cells, components and steps. The last sees z's memory alone.
    const directions = counting(4).map(() => mean.map(random.normal));
    directions.push(mean.map((_, i) => Number(i === SIZE + CELLS) - Number(i === 2 * SIZE + CELLS)));
    for (const direction of directions) {
      const misses = vectors.map((vector) => dot(direction, vector) - dot(direction, mean));
      agrees(t, estimate(misses), 0);
      agrees(
        t,
        estimate(misses.map((miss) => miss ** 2)),
        dot(direction, product([direction], covariance)[0]),
      );
    }
  }
});

function planted(steps, gaps = 0, noiseOf = () => 0.5) {
  const random = seeded(3);
  const patterns = [3, 2, 1].map((gain) => counting(12).map(() => gain * random.normal()));
  return counting(steps).map(() => {
    const z = patterns.map(random.normal);
    return transpose(patterns).map((row, i) =>
      random.uniform() < gaps ? NaN : 100 + i + dot(row, z) + noiseOf(i) * random.normal(),
    );
  });
}

test('with complete data and isotropic noise, the fit is the closed-form one', async (t) => {
  const rows = planted(60);
  const means = transpose(rows).map((column) => estimate(column).mean);
  const centred = rows.map((row) => row.map((value, i) => value - means[i]));
  const covariance = product(transpose(centred), centred).map((row) =>
    row.map((value) => value / rows.length),
  );
  const total = covariance.reduce((sum, row, i) => sum + row[i], 0);
  const top = leading(covariance, 3);
  const noise = top.reduce((rest, { value }) => rest - value, total) / 9;

  const model = await fitPpca(rows, { rank: 3, prior: false });
  t.true(model.summary.converged);
  close(t, model.mean, means, 1e-9);
  close(t, model.residualVariance, Array(12).fill(noise), 1e-6);
  top.forEach(({ value, vector }, k) => {
    const sign = Math.sign(dot(vector, model.components[k]));
    close(
      t,
      model.components[k],
      vector.map((entry) => sign * entry * Math.sqrt(value - noise)),
      1e-6,
    );
  });
  close(
    t,
    model.explainedVariance,
    top.map(({ value }) => (value - noise) / total),
    1e-6,
  );
  const logDet = top.reduce((sum, { value }) => sum + Math.log(value), 9 * Math.log(noise));
  close(t, [await model.logLikelihood(rows)], [-30 * (12 * Math.log(2 * Math.PI) + logDet + 12)], 1e-10);
});

test("a diagonal fit finds each column's noise, and the prior finds the rank", async (t) => {
  const noiseOf = (i) => (i % 2 ? 1 : 0.4);
  const model = await fitPpca(planted(1500, 0.2, noiseOf), { residual: 'diagonal', iterations: 100 });
  t.is(model.rank, 3);
  close(
    t,
    model.residualVariance,
    counting(12).map((i) => noiseOf(i) ** 2),
    0.15,
  );
});

test('a fitted model is conditioned exactly on the parameters that it shows', async (t) => {
  const rows = planted(40, 0.3);
  const model = await fitPpca(rows);
  const row = rows.find((values) => values.some(Number.isNaN));
  const seen = counting(12).filter((i) => !Number.isNaN(row[i]));
  const { mean: latentMean, covariance: latentCovariance } = model.latentPrior();
  const parameters = { components: model.components, mean: model.mean, latentMean, latentCovariance };
  const residual = identity(12).map((unit, i) => unit.map((one) => one * model.residualVariance[i]));
  const joint = jointOver([0], parameters, residual);
  const expected = condition(
    joint,
    seen.map((i) => identity(12 + model.rank)[i]),
    seen.map((i) => row[i]),
    seen.map(() => 0),
  );
  const { mean, scores, logLikelihood } = await model.posterior([row], { exact: true });
  close(t, [...mean, ...scores[0]], expected.mean, 1e-10);
  close(t, [logLikelihood], [expected.logLikelihood], 1e-9);
});

test('EM never lowers its objective', async (t) => {
  const { field } = cloudy({ width: 10, height: 8, steps: 14 });
  const errors = field.data.map((_, i) => 0.02 * (i % 5));
  for (const residual of ['isotropic', 'diagonal', 'spatial']) {
    for (const [data, options] of [
      [field, {}],
      [field, { prior: false, rank: 2 }],
      [{ ...field, errors }, { rank: 13 }],
    ]) {
      const { objectives } = (
        await fitPpca(data, {
          residual,
          validate: false,
          iterations: 25,
          tolerance: 0,
          onWarning() {},
          ...options,
        })
      ).summary;
      const falls = objectives.slice(1).map((value, i) => objectives[i] - value);
      t.true(
        Math.max(...falls) <= 1e-9 * Math.abs(objectives[0]),
        `${residual} ${JSON.stringify(options)}: ${falls}`,
      );
      t.true(objectives.at(-1) > objectives[0]);
    }
  }
});
