// The sparse factor on each instruction set, against dense algebra on random graphs.
import test from 'ava';
import fc from 'fast-check';
import { addon } from '../../dist/addon/addon.js';
import { SparseAlgebra as Algebra } from '../../dist/fields/algebra/native.js';
import { cholesky, dot, solve } from '../reference/algebra.js';
import { identity } from '../reference/ppca.js';
import { counting } from '../support/fields.js';
import { close, seeded } from '../support/numbers.js';

/** A positive matrix whose nodes each link to a few within `reach`, observed at one of its nodes. */
async function problem(algebra, nodes, links, reach, seed) {
  const random = seeded(seed);
  const matrix = identity(nodes);
  for (let i = 0; i < nodes * links; i++) {
    const a = Math.floor(nodes * random.uniform());
    const [b, weight] = [(a + Math.ceil(reach * random.uniform())) % nodes, random.uniform()];
    for (const [row, column] of [
      [a, b],
      [b, a],
    ]) {
      matrix[row][row] += weight;
      matrix[row][column] -= weight;
    }
  }
  const lists = matrix.map((row) => counting(nodes).filter((j) => row[j] !== 0));
  let end = 0;
  const sparsity = {
    rowStarts: Int32Array.of(0, ...lists.map(({ length }) => (end += length))),
    columns: Int32Array.from(lists.flat()),
  };
  const all = Int32Array.from(counting(nodes));
  const probes = {
    starts: Int32Array.from(counting(nodes + 1)),
    members: all,
    weights: new Float64Array(nodes).fill(1),
  };
  const pattern = await algebra.createPattern(sparsity, probes);
  const observing = {
    precision: Float64Array.from(matrix.flat().filter((value) => value !== 0)),
    noise: new Float64Array(nodes).fill(0.5),
    ...{ starts: Int32Array.of(0, 1), probes: Int32Array.of(0), cacheBytes: seed % 2 ? 1e9 : 0 },
  };
  matrix[0][0] += 2;
  return {
    matrix,
    all,
    sparsity,
    probes,
    pattern,
    observing,
    random,
    system: await algebra.createSystem(pattern, observing),
  };
}

for (const set of addon().instructionSets) {
  test.serial(`solves, determinants, variances and derivatives equal dense ones (${set})`, async (t) => {
    const algebra = await Algebra.open(3, set);
    const sizes = [
      [1, 90],
      [0, 6],
      [1, 90],
      [1, 5],
      [1, 1e6],
    ].map(([min, max]) => fc.integer({ min, max }));
    const property = fc.asyncProperty(...sizes, async (nodes, links, reach, vectors, seed) => {
      const { matrix, all, system, observing, random } = await problem(algebra, nodes, links, reach, seed);
      const width = 8 * vectors;
      const columnOf = (values, k, stride = width) =>
        counting(nodes).map((node) => values[node * stride + k]);
      const right = Float64Array.from(random.floats(nodes * width));
      const run = { first: 0, count: 1, width, fields: right.slice() };
      await system.divide(run, false);
      close(t, columnOf(run.fields, width - 1), solve(matrix, columnOf(right, width - 1)), 1e-12);

      const [zeros, logDets, spreads] = [
        new Float64Array(nodes * width),
        new Float64Array(1),
        new Float64Array(nodes),
      ];
      const job = {
        values: Float64Array.of(1),
        loadings: zeros,
        pulled: zeros,
        evidence: new Float64Array(width ** 2),
        logDets,
      };
      await system.condition(run, job, { starts: Int32Array.of(0, nodes), probes: all, spreads });
      const logDet = cholesky(matrix).reduce((sum, row, i) => sum + 2 * Math.log(row[i]), Math.log(0.5));
      t.true(Math.abs(logDets[0] - logDet) < 1e-10);
      for (const node of [0, nodes >> 1, nodes - 1])
        close(t, [spreads[node]], [solve(matrix, identity(nodes)[node])[node]], 1e-12);

      // Scaling Q and scaling the noise move the estimate alike.
      const kriged = { ...run, width: 8, fields: new Float64Array(nodes * 8) };
      await system.krige(kriged, job.values, observing.precision);
      const estimate = solve(
        matrix,
        identity(nodes)[0].map((one) => 2 * one),
      );
      const slope = solve(
        matrix,
        matrix.map((row, i) => (i === 0 ? 2 * estimate[0] : 0) - dot(row, estimate)),
      );
      for (const [k, expected] of [estimate, slope, slope].entries())
        close(t, columnOf(kriged.fields, k, 8), expected, 1e-11);
    });
    await fc.assert(property, { seed: 1, numRuns: 25 });
  });
}

test.serial('wrong arguments and a matrix that is not positive are errors', async (t) => {
  const algebra = await Algebra.open(2);
  const { sparsity, probes, pattern, observing, system } = await problem(algebra, 20, 2, 4, 1);
  const run = { first: 0, count: 1, width: 8, fields: new Float64Array(160) };
  for (const [attempt, message] of [
    [
      () => algebra.createPattern({ ...sparsity, columns: sparsity.columns.with(3, 20) }, probes),
      /indices below 20/,
    ],
    [
      () => algebra.createPattern(sparsity, { ...probes, starts: probes.starts.with(2, 0) }),
      /offsets that rise/,
    ],
    [() => algebra.createPattern(sparsity, { ...probes, starts: probes.starts.with(1, 0) }), /a few nodes/],
    [() => algebra.createSystem(pattern, { ...observing, probes: Int32Array.of(-1) }), /indices below 20/],
    [() => system.divide({ ...run, first: 1 }, false), /count/],
    [() => system.divide({ ...run, width: 16 }, false), /320 values/],
    [
      () => system.krige(run, Float64Array.of(1), new Float64Array(6 * observing.precision.length)),
      /at most 5/,
    ],
  ]) {
    await t.throwsAsync(attempt, { message });
  }
  for (const value of [-1, NaN]) {
    const broken = await algebra.createSystem(pattern, {
      ...observing,
      precision: observing.precision.map(() => value),
    });
    await t.throwsAsync(broken.divide(run, false), { message: /not positive definite/ });
  }
  // A system keeps its pattern, and a call keeps its system.
  pattern.dispose();
  const pending = system.divide(run, true);
  system.dispose();
  await t.notThrowsAsync(pending);
});
