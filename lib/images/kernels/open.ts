// Picks the processor.
import { existsSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { addon, BUILD_COMMAND, preferredInstructionSet, type CudaStatus } from '../../addon/addon.js';
import { codeOf, DeviceError, messageOf } from '../../core/errors.js';
import { threadsThatFit } from '../../core/memory.js';
import { warn, type MachineOptions } from '../../core/options.js';
import { Backend } from './backend.js';
import { create } from './operations.js';
import { compare, probe } from './probe.js';

/** About how many chains or images keep a processor busy. */
const WIDTH_OF_THREAD = 64;
const WIDTH_OF_GPU = 4096;

const opened = new Map<string, Promise<Backend>>();
let status: Promise<CudaStatus> | undefined;

/** Which of the CPU's dispatchers runs this thread's calls: 0, unless it is a thread of a pool. */
let lane = 0;

/**
 * For a pool's thread, before any call. Its CPU calls get a dispatcher of their own, so that they run beside
 * other threads', and it takes the pool's word that the GPUs compute rightly.
 */
export function joinPool(ownLane: number): void {
  lane = ownLane;
}

/** Back ends last for the process. One that failed to open is tried again at the next call. */
function once(key: string, open: () => Promise<Backend>): Promise<Backend> {
  let backend = opened.get(key);
  if (!backend) {
    opened.set(key, (backend = open()));
    backend.catch(() => opened.delete(key));
  }
  return backend;
}

export function openCpu(
  threads = availableParallelism(),
  instructionSet = preferredInstructionSet(),
): Promise<Backend> {
  return once(`${instructionSet} ${threads}`, async () => {
    return new Backend(
      await create('open', { instructionSet, threads: threadsThatFit(threads), lane }),
      'cpu',
      WIDTH_OF_THREAD * threads,
    );
  });
}

export const cudaStatus = (): Promise<CudaStatus> => (status ??= addon().cudaStatus());

export const versionText = (number: number): string => `${Math.floor(number / 1000)}.${(number % 1000) / 10}`;

/** Why a GPU cannot be used, with the remedy. */
function obstacle(
  { built, driverVersion, runtimeVersion, error, devices }: CudaStatus,
  device: number,
): string | undefined {
  if (!built)
    return `the package was built without nvcc. Install the CUDA toolkit, then run: ${BUILD_COMMAND}`;
  if (driverVersion === 0)
    return 'no NVIDIA driver was found. Install one, or start the container with its GPUs';
  if (Math.floor(driverVersion / 1000) < Math.floor(runtimeVersion / 1000)) {
    const versions = `the driver runs CUDA ${versionText(driverVersion)}, but the package was built for ${versionText(runtimeVersion)}`;
    return `${versions}. Update the driver, or rebuild with an older toolkit`;
  }
  if (devices.length === 0) return `no GPU is visible (${error}). Check nvidia-smi and CUDA_VISIBLE_DEVICES`;
  if (device >= devices.length) return `there is no device ${device}. Choose from 0 to ${devices.length - 1}`;
  return undefined;
}

export async function openCuda(device: number, threads = availableParallelism()): Promise<Backend> {
  const reason = obstacle(await cudaStatus(), device);
  if (reason) throw new DeviceError(reason);
  return once(`cuda ${device} ${threads}`, async () => {
    const cpu = await openCpu(threads);
    const gpu = new Backend(await create('open', { device }), 'cuda', WIDTH_OF_GPU, cpu);
    // No GPU is trusted until its kernels have agreed with the CPU's.
    if (lane === 0) compare(...(await Promise.all([probe(gpu), probe(cpu)])));
    return gpu;
  });
}

/** False once a GPU is lost. After a fault such as an illegal address, it refuses every call of the process. */
export async function answers(device: number, threads?: number): Promise<boolean> {
  try {
    (await (await openCuda(device, threads)).createArray(1)).dispose();
    return true;
  } catch (error) {
    return codeOf(error) !== 'ERR_DEVICE';
  }
}

export async function openBackend(options: MachineOptions): Promise<Backend> {
  const { backend = 'auto', devices, threads } = options;
  const cpu = await openCpu(threads);
  if (backend === 'cpu') return cpu;
  try {
    return await openCuda(devices?.[0] ?? 0, threads);
  } catch (cause) {
    if (backend === 'cuda')
      throw new DeviceError(`the CUDA back end cannot run: ${messageOf(cause)}`, { cause });
    if (devices || (await cudaStatus()).driverVersion > 0 || existsSync('/dev/nvidiactl')) {
      warn(options, `using the CPU, since the GPU cannot be used: ${messageOf(cause)}`);
    }
    return cpu;
  }
}

/** Of those that are named, or else of all, the GPUs that work. None means the CPU. */
export async function usableDevices(options: MachineOptions): Promise<number[]> {
  if (options.backend === 'cpu') return [];
  const wanted = options.devices ?? (await cudaStatus()).devices.map((_, device) => device);
  if (wanted.length === 0) await openBackend(options);
  const backends = await Promise.all(wanted.map((device) => openBackend({ ...options, devices: [device] })));
  return wanted.filter((_, i) => backends[i].name === 'cuda');
}
