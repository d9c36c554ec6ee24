import { availableParallelism } from 'node:os';
import { addon, preferredInstructionSet, type CudaStatus } from '../../addon/addon.js';
import { messageOf } from '../../core/errors.js';
import { checkOptions, runShape, type RunOptions } from '../../core/options.js';
import type { Backend } from './backend.js';
import { cudaStatus, openCpu, openCuda, versionText } from './open.js';
import { compare, directResults, probe } from './probe.js';

export interface Verdict {
  usable: boolean;
  /** The fault and its remedy, or null. */
  reason: string | null;
  /** The largest relative error in the numerical check. */
  error?: number;
}

export interface BackendReport extends Verdict {
  name: 'cpu' | 'cuda';
  built: boolean;
  instructionSet?: string;
  instructionSets?: string[];
  threads?: number;
  /** The newest CUDA version that the driver runs, and the one that the package was built with. */
  driver?: string | null;
  runtime?: string | null;
  devices?: (CudaStatus['devices'][number] & Verdict & { index: number })[];
  /** With `speed`: of 12 images at 100x100 each, on every core or every usable GPU. */
  templatesPerSecond?: number;
}

/** Checks a back end against plain sums, and against another that has the kernels which those lack. */
async function judge(open: () => Promise<Backend>, openWitness: () => Promise<Backend>): Promise<Verdict> {
  try {
    const results = await probe(await open());
    const error = Math.max(
      compare(results, directResults()),
      compare(results, await probe(await openWitness())),
    );
    return { usable: true, reason: null, error };
  } catch (error) {
    return { usable: false, reason: messageOf(error) };
  }
}

async function cpuReport({ threads = availableParallelism() }: RunOptions): Promise<BackendReport> {
  const verdict = await judge(
    () => openCpu(threads),
    () => openCpu(threads, 'portable'),
  );
  const { instructionSets } = addon();
  return {
    name: 'cpu',
    built: true,
    ...verdict,
    instructionSet: preferredInstructionSet(),
    instructionSets,
    threads,
  };
}

async function cudaReport({ threads, devices: chosen }: RunOptions): Promise<BackendReport> {
  const status = await cudaStatus();
  const verdicts = new Map<number, Verdict>();
  for (const index of chosen ?? new Set([0, ...status.devices.keys()])) {
    verdicts.set(
      index,
      await judge(
        () => openCuda(index, threads),
        () => openCpu(threads),
      ),
    );
  }
  const devices = status.devices.flatMap((device, index) => {
    const verdict = verdicts.get(index);
    return verdict ? { index, ...device, ...verdict } : [];
  });
  const [driver, runtime] = [status.driverVersion, status.runtimeVersion].map((number) =>
    number > 0 ? versionText(number) : null,
  );
  // The first device is the one that a job would get.
  return { name: 'cuda', built: status.built, ...[...verdicts.values()][0], driver, runtime, devices };
}

/** What was built, what hardware is present, and whether each back end computes the right numbers. */
export async function doctor(
  options: RunOptions = {},
): Promise<{ node: string; platform: string; backends: BackendReport[] }> {
  checkOptions(runShape, options);
  const machine = { node: process.version, platform: `${process.platform}-${process.arch}` };
  try {
    addon();
  } catch (error) {
    const reason = messageOf(error);
    return {
      ...machine,
      backends: (['cpu', 'cuda'] as const).map((name) => ({ name, built: false, usable: false, reason })),
    };
  }
  return { ...machine, backends: [await cpuReport(options), await cudaReport(options)] };
}
