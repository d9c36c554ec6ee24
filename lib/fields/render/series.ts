// The time series at one cell, for the report.
import { argmax } from '../../core/arrays.js';
import { forEach } from '../../core/loops.js';
import { brief, figure, type Markup } from '../../report/page.js';
import { plot, type PlotOptions } from '../../report/plot.js';
import { DAY_MS } from '../data/calendar.js';
import { axesOf, cellCount, nearestCell } from '../data/grid.js';
import { Flag } from '../inference/posterior.js';
import { NORMAL_95 } from '../selection/calibration.js';
import type { FillReport } from './fill-report.js';

/** The steps that are drawn, about the cell's longest gap: so many times its length, but at least so many. */
const SHOWN = { gaps: 3, least: 80 };
/** The cells that are looked at for one with both values and gaps. */
const CANDIDATES = 2000;

/** With `clock`, the time of day is given too, unless it is midnight. */
export function when(dated: boolean, time: number, clock = true): string {
  if (!dated || Math.abs(time) >= 2e6) return brief(time, 8);
  const text = new Date(Math.round(time * DAY_MS)).toISOString();
  return clock && !text.includes('T00:00') ? text.slice(0, 16).replace('T', ' ') : text.slice(0, 10);
}

export const timeAxis = ({ dated }: FillReport): PlotOptions => ({
  formatX: (time) => when(dated, time, false),
  xLabel: dated ? undefined : 'time',
});

/** A cell, and what was measured there at each step: a station's, or else one that is often filled and often observed. */
async function chosenCell(
  { grid, posterior, points, fields }: FillReport,
  v: number,
): Promise<{ cell: number; measured: Float64Array }> {
  const size = cellCount(grid);
  const { flags } = posterior.variables[v];
  const measured = posterior.times.map(() => NaN);
  if (fields.length === 0 && points) {
    const { lat, lon, values, steps } = points;
    await forEach(lat.length, (i) => {
      if (lat[i] === lat[0] && lon[i] === lon[0] && !Number.isNaN(values[i])) measured[steps[i]] = values[i];
    });
    return { cell: nearestCell(axesOf(grid), lon[0], lat[0]) ?? 0, measured };
  }
  const count = Math.min(size, CANDIDATES);
  const cellAt = (i: number): number => Math.floor(((i + 0.5) * size) / count);
  const merits = new Float64Array(count);
  const weigh = (i: number): void => {
    const values = Array.from(measured, (_, step) => fields[v].data[step * size + cellAt(i)]).filter(
      Number.isFinite,
    );
    const filled = flags[cellAt(i)] === Flag.missing ? 0 : measured.length - values.length;
    // A cell that never changes, such as open water among ice, would show nothing.
    merits[i] = new Set(values).size * (filled + 0.01);
  };
  await forEach(count, weigh, 4 * measured.length);
  const cell = cellAt(argmax(merits));
  return { cell, measured: measured.map((_, step) => fields[v].data[step * size + cell]) };
}

export async function seriesFigure(report: FillReport, v: number): Promise<Markup | false> {
  const { grid, posterior, variables } = report;
  if (posterior.times.length < 2) return false;
  const { mean, standardError } = posterior.variables[v];
  const { cell, measured } = await chosenCell(report, v);
  let run = 0;
  const runs = measured.map((value) => (run = Number.isNaN(value) ? run + 1 : 0));
  const last = argmax(runs);
  const length = Math.max(SHOWN.least, SHOWN.gaps * runs[last]);
  const first = Math.max(0, Math.min(measured.length - length, Math.round(last - (runs[last] + length) / 2)));
  const x = posterior.times.subarray(first, first + length);
  const edge = (deviations: number): Float64Array =>
    x.map(
      (_, i) =>
        mean[(first + i) * cellCount(grid) + cell] +
        deviations * standardError[(first + i) * cellCount(grid) + cell],
    );
  const picture = plot(
    [
      { x, y: edge(-NORMAL_95), style: 'guide' },
      { x, y: edge(NORMAL_95), style: 'guide' },
      { x, y: edge(0) },
      { x, y: measured.subarray(first, first + length), style: 'dots' },
    ],
    { ...timeAxis(report), yLabel: variables[v].units, height: 150 },
  );
  const place = [grid.y[Math.floor(cell / grid.x.length)], grid.x[cell % grid.x.length]].map((value) =>
    brief(value, 6),
  );
  return figure(`At ${place.join(', ')}: measurements, the result and its 95% interval`, picture);
}
