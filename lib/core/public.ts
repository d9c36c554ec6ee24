// What both entry points export.
export {
  DeviceError,
  FileNotFoundError,
  FileSystemError,
  InputError,
  InstallError,
  InternalError,
  LimitError,
  MemoryError,
  OptionError,
  QueueError,
  SparseFrameError,
  UsageError,
  type ErrorCode,
} from './errors.js';
export type { MachineOptions, Progress, RunOptions } from './options.js';
