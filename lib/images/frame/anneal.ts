// New chains from the reference, and the log Z that their importance weights give.
import { randomKey, type RandomKey } from '../../addon/random.js';
import { clamp, dot, extent, mean, sum } from '../../core/arrays.js';
import type { RunOptions } from '../../core/options.js';
import { runs } from '../../core/tasks.js';
import { CHAINS_IN_WORD, type Chains, type Sampler, type Tally } from '../kernels/sampler.js';
import type { Offsets } from './reference.js';
import { stretch, type Schedule } from './schedule.js';

/** Each use of a seed has its own random streams. The fit's iterations count up from the last. */
export const Round = { sample: 0, logZ: 1, fit: 2 } as const;

/** Stages times weights that one call gives each of the processor's slots, to keep calls short. */
const CALL_WORK = 40_000;

export interface ChainOptions {
  key: RandomKey;
  count: number;
  firstChain?: number;
  /** Chain x weight. */
  offsets?: Float32Array;
  signal?: AbortSignal;
}

async function runChains(
  sampler: Sampler,
  weights: Float32Array,
  schedule: Schedule,
  { key, count, firstChain = 0, offsets, signal }: ChainOptions,
  { responses, tally }: { responses?: Float32Array; tally?: Tally } = {},
): Promise<Chains> {
  const { size } = sampler;
  const stages = schedule.length / 3;
  const acceptance = new Float32Array(count * stages);
  const logWeights = new Float64Array(count);
  const width = sampler.backend.width * clamp(Math.floor(CALL_WORK / (stages * size)), 1 / 4, 8);
  const wordsFor = (chains: number): number => Math.ceil(chains / CHAINS_IN_WORD);
  for (const [first, end] of runs(count, tally ? CHAINS_IN_WORD * wordsFor(width) : width, signal)) {
    await sampler.anneal({
      weights,
      schedule,
      key,
      firstChain: firstChain + first,
      offsets: offsets?.subarray(first * size, end * size),
      responses: responses?.subarray(first * size, end * size),
      acceptance: acceptance.subarray(first * stages, end * stages),
      logWeights: logWeights.subarray(first, end),
      ...(tally && { ...tally, signs: tally.signs.subarray(wordsFor(first) * size, wordsFor(end) * size) }),
    });
  }
  return { acceptance, logWeights };
}

/** Gives the responses at which the chains end, as chain x weight. */
export async function anneal(
  sampler: Sampler,
  weights: Float32Array,
  schedule: Schedule,
  options: ChainOptions,
): Promise<Chains & { responses: Float32Array }> {
  const responses = new Float32Array(options.count * sampler.size);
  return { responses, ...(await runChains(sampler, weights, schedule, options, { responses })) };
}

/** The same chains, whose responses are added up where they run. */
export async function tallyChains(
  sampler: Sampler,
  weights: Float32Array,
  schedule: Schedule,
  options: ChainOptions,
): Promise<Chains & Tally> {
  const tally = {
    sums: new Float64Array(sampler.size),
    squares: new Float64Array(sampler.size),
    signs: new Uint32Array(Math.ceil(options.count / CHAINS_IN_WORD) * sampler.size),
  };
  return { ...tally, ...(await runChains(sampler, weights, schedule, options, { tally })) };
}

export interface LogZ {
  /** Against the reference. With few effective samples it is a lower bound. */
  logZ: number;
  logZEffectiveSamples: number;
  logZSamples: number;
}

export function logZOf(logWeights: Float64Array): LogZ {
  const [, highest] = extent(logWeights);
  const relative = logWeights.map((value) => Math.exp(value - highest));
  return {
    logZ: highest + Math.log(mean(relative)),
    logZEffectiveSamples: sum(relative) ** 2 / dot(relative, relative),
    logZSamples: relative.length,
  };
}

/** Where offsets differ between chains, log Z is that of the few with the largest, and more stages gain nothing. */
const OFFSET_STAGES = 24;

/** Annealed importance sampling. */
export async function estimateLogZ(
  sampler: Sampler,
  weights: Float32Array,
  schedule: Schedule,
  { seed = 0, signal }: RunOptions,
  offsets?: Offsets,
): Promise<LogZ> {
  // The log weights' variance is about |weights|² / stages. Only a small, weak model can bring that near 1.
  const squares = dot(weights, weights);
  const small = weights.length <= 64 && squares <= 4096;
  const stages = offsets ? OFFSET_STAGES : clamp(Math.ceil(squares), 64, small ? 1024 : 256);
  const key = randomKey(seed, Round.logZ);
  const count = small ? 256 : 32;
  const chains = await runChains(sampler, weights, stretch(schedule, stages), {
    key,
    count,
    offsets: await offsets?.draw(count),
    signal,
  });
  return logZOf(chains.logWeights);
}
