// Gaps that last, with default options.
import test from 'ava';
import { fitPpca, PpcaModel } from 'sparse-frame';
import { periodsOf } from '../../dist/fields/mean/periods.js';
import { cloudy, counting, scored, weather, withWarnings } from '../support/fields.js';
import { close, seeded } from '../support/numbers.js';

const quiet = { onWarning: () => undefined };
const rms = (values) => Math.sqrt(values.reduce((sum, value) => sum + value ** 2, 0) / values.length);
const honest = (t, { coverage }) => t.true(coverage > 0.88 && coverage < 0.995, `${coverage}`);

/** A smooth series of variance about 1, whose memory is a few steps. */
function wandering(random, steps) {
  let slope = 0;
  let value = 0;
  return counting(steps + 50)
    .map(() => (value = 0.85 * value + (slope = 0.8 * slope + 0.14 * random.normal())))
    .slice(50);
}

/** Hourly values with a daily cycle and weather that lasts. `hides(step, x)` cuts the gaps. */
function hourly(hides, { steps = 240, width = 12, height = 8 } = {}) {
  const random = seeded(4);
  const waves = counting(40).map(() => ({
    x: 0.5 * random.normal(),
    y: 0.5 * random.normal(),
    phase: 7 * random.uniform(),
    gain: wandering(random, steps),
  }));
  const whole = Float32Array.from(counting(steps * width * height), (at) => {
    const [x, y, step] = [at % width, Math.floor(at / width) % height, Math.floor(at / width / height)];
    const rough = waves.reduce(
      (sum, wave) => sum + wave.gain[step] * Math.cos(wave.x * x + wave.y * y + wave.phase),
      0,
    );
    return 280 + (1 + x / 4) * Math.cos((2 * Math.PI * step) / 24) + rough / 4;
  });
  const hidden = (at) => hides(Math.floor(at / width / height), at % width);
  const grid = { x: counting(width), y: counting(height) };
  return {
    whole,
    truth: whole.map((value, at) => (hidden(at) ? value : NaN)),
    field: {
      grid,
      times: counting(steps),
      timeUnits: 'hours since 2020-01-01',
      data: whole.map((value, at) => (hidden(at) ? NaN : value)),
    },
  };
}

test('missing hours are filled better than by linear interpolation, also by a saved model', async (t) => {
  const { field, truth, whole } = hourly((step) => step % 20 === 9 || step % 20 === 10);
  const model = await fitPpca(field);
  const posterior = await model.posterior(field);
  const linear = whole.map((_, at) =>
    Math.floor(at / 96) % 20 === 9
      ? (2 * whole[at - 96] + whole[at + 192]) / 3
      : (whole[at - 192] + 2 * whole[at + 96]) / 3,
  );
  const score = scored(truth, posterior.mean, posterior.standardError);
  t.true(score.rmse < 0.85 * scored(truth, linear, linear).rmse);
  honest(t, score);
  const { rmse, baselines } = model.summary.validation;
  t.true(rmse < baselines.time && baselines.time < baselines.space);
  t.deepEqual(await (await PpcaModel.load(await model.toBytes())).posterior(field), posterior);
});

test('a missing day gets its daily cycle, unless cycles are turned off', async (t) => {
  const { field, truth } = hourly((step) => step >= 100 && step < 136);
  const errorWith = async (options) => {
    const { mean, standardError } = await (await fitPpca(field, options)).posterior(field);
    return scored(truth, mean, standardError).rmse;
  };
  t.true((await errorWith({})) < 0.7 * (await errorWith({ period: 'none' })));
});

test('one station is a time series, whose errors level off at its own spread', async (t) => {
  const values = wandering(seeded(1), 1500).map((value) => 12 + value);
  const place = (steps) => ({
    times: steps.map((step) => 19000 + step / 48),
    lat: steps.map(() => 35),
    lon: steps.map(() => -120),
  });
  const [shown, hidden] = [false, true].map((hides) =>
    counting(1500).filter((step) => step % 30 >= 26 === hides),
  );
  const points = { ...place(shown), values: shown.map((step) => values[step]) };
  const model = await fitPpca(points);
  const { estimate, standardError } = await model.predict(points, place([...hidden, 50_000]), quiet);
  const score = scored(
    hidden.map((step) => values[step]),
    estimate,
    standardError,
  );
  const spread = rms(values.map((value) => value - 12));
  t.true(score.rmse < 0.5 * spread, `${score.rmse}`);
  honest(t, score);
  close(t, [estimate.at(-1) - 11, standardError.at(-1) / spread], [1, 1], 0.3);
});

test('one float, and one step, are valid inputs', async (t) => {
  const values = wandering(seeded(3), 300);
  const track = (steps) => ({
    times: steps,
    lat: steps.map((step) => 10 + step / 100),
    lon: steps.map((step) => Math.sin(step / 40)),
  });
  const [shown, hidden] = [false, true].map((hides) =>
    counting(300).filter((step) => (step % 7 === 3) === hides),
  );
  const points = { ...track(shown), values: shown.map((step) => values[step]) };
  const { estimate, standardError } = await (
    await fitPpca(points, quiet)
  ).predict(points, track(hidden), quiet);
  const float = scored(
    hidden.map((step) => values[step]),
    estimate,
    standardError,
  );
  t.true(float.rmse < 0.5 * rms(values), `${float.rmse}`);
  honest(t, float);

  const { field, truth } = cloudy({ width: 40, height: 28, steps: 1 });
  const step = await (await fitPpca(field, quiet)).posterior(field);
  const { rmse, coverage } = scored(truth, step.mean, step.standardError);
  t.true(rmse < 0.4 && coverage > 0.8, `${rmse} ${coverage}`);
});

test('elevation informs places without a station', async (t) => {
  const random = seeded(2);
  const valueAt = weather(10);
  const survey = (count) => {
    const sites = counting(count).map(() => [random.uniform(), random.uniform(), 2000 * random.uniform()]);
    const rows = counting(10).flatMap((step) =>
      sites.map(([x, y, z]) => [step, 5 * x, 5 * y, z, valueAt(step, x, y) - (0.005 + step / 5000) * z]),
    );
    const [times, lon, lat, elevation, values] = counting(5).map((i) => rows.map((row) => row[i]));
    return { times, lat, lon, values, covariates: { elevation } };
  };
  const [points, wanted] = [survey(80), survey(25)];
  const model = await PpcaModel.load(await (await fitPpca(points, { covariate: 'elevation' })).toBytes());
  const { estimate, standardError } = await model.predict(points, wanted, quiet);
  const known = wanted.values.map((value, i) => (Number.isNaN(estimate[i]) ? NaN : value));
  t.true(scored(known, estimate, standardError).rmse < 0.35);
  await t.throwsAsync(model.predict(points, { ...wanted, covariates: {} }), {
    message: /places lack the covariate 'elevation'/,
  });
});

test("draws have the spread of the standard errors, and cover the means over each step's gaps", async (t) => {
  const { field, truth } = cloudy({ steps: 60 });
  const model = await fitPpca(field);
  const { mean, standardError } = await model.posterior(field);
  const draws = await model.draw({ given: field, count: 60 });
  t.deepEqual(await model.draw({ given: field }), [draws[0]]);
  const gaps = [...truth.keys()].filter((at) => !Number.isNaN(truth[at]));
  const valueIn = ({ u }, at) => u[Math.floor(at / 280)][at % 280];
  close(
    t,
    [rms(draws.flatMap((draw) => gaps.map((at) => (valueIn(draw, at) - mean[at]) / standardError[at])))],
    [1],
    0.05,
  );
  const seen = field.data.findIndex(Number.isFinite);
  t.is(valueIn(draws[1], seen), field.data[seen]);

  const covered = counting(60).filter((step) => {
    const own = gaps.filter((at) => Math.floor(at / 280) === step);
    const totals = draws
      .map((draw) => own.reduce((sum, at) => sum + valueIn(draw, at) - truth[at], 0))
      .sort((a, b) => a - b);
    return totals[1] <= 0 && totals.at(-2) >= 0;
  });
  t.true(covered.length >= 0.85 * 60, `${covered.length}`);
});

test('a grid that is too large for EM is learned on a coarser one, and filled about as well', async (t) => {
  const totals = [0, 0];
  // With so few steps, the gaps that are hidden move one field's RMSE by a tenth.
  for (const seed of [1, 2]) {
    for (const [i, times] of [1, 3].entries()) {
      const { field, truth } = cloudy({ width: 45 * times, height: 30 * times, steps: 8, seed });
      const flat = { ...field, grid: { x: field.grid.x, y: field.grid.y } };
      const { mean, standardError } = await (await fitPpca(flat)).posterior(flat);
      const score = scored(truth, mean, standardError);
      honest(t, score);
      totals[i] += score.rmse;
    }
  }
  t.true(totals[1] < 1.05 * totals[0], `${totals}`);
});

/** Long waves that change slowly, with almost no noise. Each step has a round cloud, and some are missing whole. */
function swell(width, height, steps) {
  const random = seeded(2);
  const size = width * height;
  const waves = counting(150).map(() => {
    const across = 8.4 * random.normal();
    const down = 7 * random.normal();
    const phase = 7 * random.uniform();
    const at = (cell) =>
      Math.cos((across * (cell % width)) / width + (down * Math.floor(cell / width)) / height + phase);
    return { map: Float64Array.from(counting(size), at), gain: random.normal() };
  });
  const data = new Float32Array(steps * size).fill(NaN);
  const underClouds = data.slice();
  for (let step = 0; step < steps; step++) {
    for (const wave of waves) wave.gain = 0.9 * wave.gain + 0.436 * random.normal();
    const x = width * random.uniform();
    const y = height * random.uniform();
    if (step % 7 === 3) continue;
    for (let cell = 0; cell < size; cell++) {
      let value = 0.01 * random.normal();
      for (const { map, gain } of waves) value += (gain * map[cell]) / 9;
      const hidden = Math.hypot((cell % width) - x, Math.floor(cell / width) - y) < height / 4;
      (hidden ? underClouds : data)[step * size + cell] = value;
    }
  }
  return { field: { grid: { x: counting(width), y: counting(height) }, data }, underClouds };
}

// The second is large enough to be learned on a coarse grid.
for (const [width, height, steps] of [
  [24, 20, 120],
  [60, 50, 140],
]) {
  test(`a very smooth field of ${width}x${height} cells has honest errors under its clouds`, async (t) => {
    const { field, underClouds } = swell(width, height, steps);
    const { mean, standardError } = await (await fitPpca(field, quiet)).posterior(field);
    honest(t, scored(underClouds, mean, standardError));
  });
}

test("a year has its calendar's length, under any of that calendar's names", (t) => {
  const days = Float64Array.from(counting(800));
  const lengths = {
    no_leap: 365,
    NOLEAP: 365,
    366: 366,
    '360_day': 360,
    julian: 365.25,
    gregorian: 365.2425,
  };
  for (const [calendar, length] of Object.entries(lengths))
    t.deepEqual(
      periodsOf({ fields: [{ timeUnits: 'days since 2000-01-01', calendar }] }, days),
      [length],
      calendar,
    );
});

test('a fit says when EM has not converged', async (t) => {
  const { field } = cloudy();
  const short = await withWarnings((options) => fitPpca(field, { ...options, iterations: 1 }));
  t.false(short.summary.converged);
  t.regex(short.warnings.join(), /had not converged/);
  t.like(await withWarnings((options) => fitPpca(field, options)), {
    summary: { converged: true },
    warnings: [],
  });
});
