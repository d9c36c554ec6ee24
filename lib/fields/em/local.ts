// Where the residual is livelier than elsewhere.
import { mean, tabulate } from '../../core/arrays.js';
import type { Observations } from '../data/observations.js';
import type { Engine } from '../inference/engine.js';
import { someResiduals } from '../inference/residuals.js';
import type { Parameters } from './em.js';

/** How many residuals each node's variance is averaged over, and the power that shrinks it towards 1. */
const LOCAL_SAMPLE = 150;
const LOCAL_TRUST = 0.9;
/** This share of the average squares and counts is added to a node's own, for those with few values near them. */
const LOCAL_FLOOR = 0.05;
const MOST_BLURS = 40;

function localVariances({ space, precision }: Engine, { probes, values }: Observations): Float64Array {
  const squares = new Float64Array(space.nodes);
  const counts = new Float64Array(space.nodes);
  for (let at = 0; at < probes.length; at++) {
    if (probes[at] >= space.nodes) continue;
    squares[probes[at]] += values[at] ** 2;
    counts[probes[at]]++;
  }
  const local = new Float64Array(space.nodes).fill(1);
  for (const [v, stencil] of precision.stencils.entries()) {
    const own = [squares, counts].map((sums) => sums.subarray(space.firsts[v], space.firsts[v + 1]));
    const [square, count] = own.map(mean);
    if (!(square > 0)) continue;
    const times = Math.min(Math.floor(LOCAL_SAMPLE / count), MOST_BLURS);
    const near = stencil.blur(own[0], times);
    const weights = stencil.blur(own[1], times);
    const shareOf = (i: number): number =>
      ((near[i] / square + LOCAL_FLOOR) / (weights[i] / count + LOCAL_FLOOR)) ** LOCAL_TRUST;
    local.set(tabulate(near.length, shareOf), space.firsts[v]);
  }
  return local;
}

/** Each node's share of the variance that a model leaves. */
export function localOf(
  engine: Engine,
  parameters: Parameters,
  moments: Float64Array,
  observations: Observations,
): Float64Array {
  return localVariances(engine, someResiduals(engine, parameters, observations, moments).left);
}
