// Uses of the residual's covariance alone.
import { runs } from '../../core/tasks.js';
import { PAD, padded, type Readings } from '../algebra/native.js';
import { between, read, type Observations } from '../data/observations.js';
import type { Residual } from '../data/space.js';
import type { Engine, Loadings } from './engine.js';

/** The most columns that one solve takes. */
export const COLUMNS = 256;

/** A model that has neither a mean nor components. */
const residualAlone = ({ space }: Engine): Loadings => ({
  rank: 0,
  width: PAD,
  timescales: [],
  scale: 1,
  loadings: new Float64Array(space.nodes * PAD),
  penalty: new Float64Array(PAD),
});

/** Probes x probes. */
export async function priorCovariance(
  engine: Engine,
  residual: Residual,
  probes: Int32Array,
): Promise<Float64Array> {
  const { starts, members, weights } = engine.probes;
  const covariance = new Float64Array(probes.length ** 2);
  using system = await engine.matrix(engine.precision.entries(residual));
  for (const [first, end] of runs(probes.length, COLUMNS, engine.signal)) {
    const width = padded(end - first);
    const fields = engine.scratch(width);
    probes.subarray(first, end).forEach((probe, j) => {
      for (let i = starts[probe]; i < starts[probe + 1]; i++) fields[members[i] * width + j] += weights[i];
    });
    await system.divide({ first: 0, count: 1, width, fields }, false);
    probes.forEach((probe, i) => {
      for (let j = first; j < end; j++)
        covariance[i * probes.length + j] = read(engine.probes, probe, fields, width, j - first);
    });
  }
  return covariance;
}

/** Interpolates each column of `maps`, which is nodes x a padded width, from what the probes read of it. */
export async function krigeMaps(
  engine: Engine,
  residual: Residual,
  probes: Int32Array,
  maps: Float64Array,
): Promise<Float64Array> {
  const width = maps.length / engine.space.nodes;
  const values = new Float64Array(probes.length);
  const starts = Int32Array.of(0, probes.length);
  using observed = await engine.observe(
    residual,
    { times: new Float64Array(1), starts, probes, values, gridded: false },
    false,
  );
  // Where y is zero, the residual's mean is minus the kriged W z.
  const fields = new Float64Array(maps.length);
  const job = {
    values,
    loadings: maps,
    pulled: maps,
    evidence: new Float64Array(width * width),
    logDets: new Float64Array(1),
  };
  await observed.system.condition({ first: 0, count: 1, width, fields }, job);
  return fields.map((value) => -value);
}

/** Kriges each step on its own. The variances are zero unless they are `wanted`. */
export async function krigeSteps(
  engine: Engine,
  residual: Residual,
  observations: Observations,
  targets: Readings,
  wanted = false,
): Promise<Record<'means' | 'variances', Float64Array>> {
  const model = residualAlone(engine);
  const means = new Float64Array(targets.probes.length);
  const variances = means.slice();
  using observed = await engine.observe(residual, observations, false);
  await observed.sweep(model, {
    targetsOf: wanted ? ({ first, count }) => between(targets, first, first + count) : undefined,
    async visit({ run, moments, targets: own }) {
      const some = own ?? between(targets, run.first, run.first + run.count);
      means.set(
        (await observed.system.predict(run, model.loadings, moments, some)).means,
        targets.starts[run.first],
      );
      if (own) variances.set(own.spreads, targets.starts[run.first]);
    },
  });
  return { means, variances };
}
