import { checkOptions, flag, runShape, type RunOptions } from './core/options.js';
import { doctor as checkBackends, type BackendReport } from './images/kernels/doctor.js';

export interface DoctorOptions extends RunOptions {
  /** Also learn templates for a few seconds on each usable back end, or on the one that `backend` names. */
  speed?: boolean;
}

/** What was built, what hardware is present, and whether each back end computes the right numbers. */
export async function doctor(
  options: DoctorOptions = {},
): Promise<{ node: string; platform: string; backends: BackendReport[] }> {
  checkOptions({ ...runShape, speed: flag }, options);
  const { speed, ...run } = options;
  const found = await checkBackends(run);
  if (!speed) return found;
  const { templatesPerSecond } = await import('./batch/speed.js');
  const { backend = 'auto' } = run;
  for (const report of found.backends.filter(
    ({ name, usable }) => usable && ['auto', name].includes(backend),
  )) {
    const devices = report.devices?.filter(({ usable }) => usable).map(({ index }) => index);
    report.templatesPerSecond = await templatesPerSecond({ ...run, backend: report.name, devices });
  }
  return found;
}
