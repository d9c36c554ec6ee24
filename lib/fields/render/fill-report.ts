// The page that `fill --report` writes.
import { extent, mean, sum } from '../../core/arrays.js';
import { forEach } from '../../core/loops.js';
import { inSlices } from '../../core/tasks.js';
import { percent } from '../../core/text.js';
import {
  brief,
  columns,
  facts,
  figure,
  html,
  note,
  page,
  section,
  type Content,
  type Markup,
} from '../../report/page.js';
import { plot } from '../../report/plot.js';
import { cellCount, axesOf, nearestCell } from '../data/grid.js';
import type { Field, Grid, Points } from '../data/types.js';
import { Flag, type Filled, type Posterior } from '../inference/posterior.js';
import type { Validation } from '../selection/validate.js';
import { aspectOf, drawMap, legend, scaleOf } from './map.js';
import { seriesFigure, timeAxis, when } from './series.js';

export interface FillReport {
  grid: Grid;
  variables: readonly { name: string; units?: string }[];
  fields: readonly Field[];
  /** With the step of each, and whether the data have that step. */
  points?: Points & { steps: Float64Array; covered: Uint8Array };
  posterior: Posterior;
  /** Whether the times are days since 1970 in the usual calendar. */
  dated: boolean;
  log: boolean;
  mean: Float64Array;
  /** The first few. */
  components: Float64Array[];
  explained: readonly number[];
  objectives: readonly number[];
  validation: Validation | null;
}

export const SHOWN_COMPONENTS = 6;
const SHOWN_STEPS = 4;
/** The hidden values are sorted by their standard errors into so many groups. */
const ERROR_BINS = 8;

/** The share of a variable's cells that each step observed. */
async function coverageOf({ flags }: Filled, size: number): Promise<number[]> {
  const shares: number[] = [];
  for (let offset = 0; offset < flags.length; offset += size) {
    let seen = 0;
    let all = 0;
    const count = (first: number, end: number): void => {
      for (let at = offset + first; at < offset + end; at++) {
        if (flags[at] === Flag.observed) seen++;
        if (flags[at] !== Flag.missing) all++;
      }
    };
    await inSlices(size, count, { cost: 2 });
    shares.push(seen / all);
  }
  return shares;
}

async function inputAt({ fields, points, grid }: FillReport, v: number, step: number): Promise<Float64Array> {
  const size = cellCount(grid);
  const values = new Float64Array(size).fill(NaN);
  values.set(fields.at(v)?.data.subarray(step * size, (step + 1) * size) ?? []);
  if (!points || v > 0) return values;
  const axes = axesOf(grid);
  const mark = (i: number): void => {
    if (points.steps[i] !== step || !points.covered[i] || Number.isNaN(points.values[i])) return;
    const cell = nearestCell(axes, points.lon[i], points.lat[i]);
    if (cell !== undefined) values[cell] = points.values[i];
  };
  await forEach(points.steps.length, mark, 16);
  return values;
}

async function variableSection(report: FillReport, v: number): Promise<Markup> {
  const { grid, posterior, dated } = report;
  const { name, units } = report.variables[v];
  const filled = posterior.variables[v];
  const size = cellCount(grid);
  const coverage = await coverageOf(filled, size);
  // From clear to cloudy, among the steps that have gaps.
  const gappy = [...coverage.keys()].filter((step) => coverage[step] < 1);
  const order = (gappy.length > 0 ? gappy : [...coverage.keys()]).sort((a, b) => coverage[b] - coverage[a]);
  const steps = [
    ...new Set(
      Array.from(
        { length: SHOWN_STEPS },
        (_, i) => order[Math.floor(((i + 0.5) * order.length) / SHOWN_STEPS)],
      ),
    ),
  ];
  const at = (values: Filled['mean'], step: number): Filled['mean'] =>
    values.subarray(step * size, (step + 1) * size);
  const errors = scaleOf(
    'error',
    steps.map((step) => at(filled.standardError, step)),
  );
  const rows: Content[] = [];
  for (const step of steps.sort((a, b) => a - b)) {
    const result = at(filled.mean, step);
    const values = scaleOf('value', [result]);
    const maps = [
      figure(
        `Input, ${when(dated, posterior.times[step])}`,
        await drawMap(grid, await inputAt(report, v, step), result, values, 'input'),
      ),
      figure(html`Result ${legend(values, units)}`, await drawMap(grid, result, result, values, 'result')),
      figure(
        html`Standard error ${legend(errors, units)}`,
        await drawMap(grid, at(filled.standardError, step), result, errors, 'error'),
      ),
    ];
    rows.push(columns(aspectOf(grid) > 8 ? 1 : 3, maps));
  }
  const seen = plot([{ x: posterior.times, y: coverage.map((share) => 100 * share) }], {
    ...timeAxis(report),
    yLabel: '%',
    height: 150,
  });
  return section(
    name,
    note('Gaps are white, and cells that are not filled are grey.'),
    rows,
    columns(2, await seriesFigure(report, v), report.fields.length > 0 && figure('Cells observed', seen)),
  );
}

async function componentSection(report: FillReport): Promise<Markup> {
  const { grid, posterior, explained, variables } = report;
  const first = (values: Float64Array): Float64Array => values.subarray(0, cellCount(grid));
  const level = first(report.mean);
  const units = report.log ? '(logarithm)' : variables[0].units;
  const scale = scaleOf('value', [level]);
  const figures: Content[] = [
    figure(
      html`Mean of ${variables[0].name} ${legend(scale, units)}`,
      await drawMap(grid, level, level, scale, 'mean'),
    ),
    figure(
      'Variance explained',
      plot([{ x: explained.map((_, k) => k + 1), y: explained.map((share) => 100 * share) }], {
        xLabel: 'component',
        yLabel: '%',
        height: 160,
      }),
    ),
  ];
  for (const [k, component] of report.components.entries()) {
    const own = scaleOf('signed', [first(component)]);
    const share = k < explained.length ? `, ${percent(explained[k])}` : '';
    figures.push(
      figure(
        html`Component ${k + 1}${share} ${legend(own, units)}`,
        await drawMap(grid, first(component), level, own, 'component'),
      ),
      figure(
        `Scores of component ${k + 1}`,
        plot([{ x: posterior.times, y: posterior.scores.map((z) => z[k]) }], {
          ...timeAxis(report),
          height: 160,
        }),
      ),
    );
  }
  return section('Components', columns(aspectOf(grid) > 2.5 ? 2 : 4, figures));
}

function validationSection({ validation, objectives, log }: FillReport): Markup {
  const ascent = figure(
    'EM',
    plot([{ x: objectives.map((_, i) => i + 1), y: objectives.map((value) => value - objectives[0]) }], {
      xLabel: 'iteration',
      yLabel: 'gain in objective',
    }),
  );
  if (!validation)
    return section(
      'Validation',
      note('No values were hidden, so the errors are not calibrated.'),
      columns(3, ascent),
    );
  const { sample, ranks, count, rawCoverage } = validation;
  const range = extent(sample.map(([value]) => value));
  const scatter = plot(
    [
      { x: sample.map(([value]) => value), y: sample.map(([, estimate]) => estimate), style: 'dots' },
      { x: range, y: range, style: 'guide' },
    ],
    { xLabel: 'hidden value', yLabel: 'estimate' },
  );
  const sorted = sample.toSorted((a, b) => a[2] - b[2]);
  const bins = Array.from({ length: ERROR_BINS }, (_, i) =>
    sorted.slice((i * sorted.length) / ERROR_BINS, ((i + 1) * sorted.length) / ERROR_BINS),
  );
  const rms = (of: (row: (typeof sample)[0]) => number): number[] =>
    bins.map((bin) => Math.sqrt(mean(bin.map((row) => of(row) ** 2))));
  const stated = rms(([, , error]) => error);
  const honesty = plot(
    [
      { x: stated, y: rms(([value, estimate]) => value - estimate) },
      { x: stated, y: stated, style: 'guide' },
    ],
    { xLabel: 'standard error', yLabel: 'actual error' },
  );
  return section(
    'Validation',
    note(
      `${count} values were hidden and filled again${log ? ', as logarithms' : ''}. The model's own 95% intervals held ${percent(rawCoverage)} of them, and were then calibrated on them.`,
    ),
    columns(
      ranks.length > 1 ? 4 : 3,
      figure('Estimates in the hidden gaps', scatter),
      figure('Stated and actual errors', honesty),
      ranks.length > 1 &&
        figure(
          'Error by rank',
          plot([{ x: ranks.map(([rank]) => rank), y: ranks.map(([, rmse]) => rmse) }], {
            xLabel: 'rank',
            yLabel: 'RMSE',
          }),
        ),
      ascent,
    ),
  );
}

export async function drawFillReport(report: FillReport): Promise<Uint8Array> {
  const { grid, variables, posterior, explained, validation } = report;
  const units = report.log ? '(logarithm)' : (variables[0].units ?? '');
  const errorOrDash = (error?: number | null): string =>
    typeof error === 'number' ? `${brief(error)} ${units}` : '–';
  const sections: Content[] = [];
  for (const v of variables.keys()) sections.push(await variableSection(report, v));
  return page(
    `Filled ${variables.map(({ name }) => name).join(', ')}`,
    facts([
      ['Grid', `${grid.x.length} × ${grid.y.length}`],
      ['Steps', posterior.times.length],
      ['Rank', posterior.scores[0].length],
      ['Variance explained', percent(sum(explained))],
      ['Error in hidden gaps', errorOrDash(validation?.rmse)],
      ['Interpolation in time', errorOrDash(validation?.baselines?.time)],
      ['Interpolation in space', errorOrDash(validation?.baselines?.space)],
      ['Log likelihood', brief(posterior.logLikelihood, 7)],
    ]),
    sections,
    await componentSection(report),
    validationSection(report),
  );
}
