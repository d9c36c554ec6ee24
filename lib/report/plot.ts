// Line and dot plots, as inline SVG.
import { extent } from '../core/arrays.js';
import { brief, html, type Markup } from './page.js';

export interface Series {
  x: ArrayLike<number>;
  y: ArrayLike<number>;
  /** Default `line`. A guide is a grey dashed line. */
  style?: 'line' | 'dots' | 'guide';
}

export interface PlotOptions {
  xLabel?: string;
  yLabel?: string;
  height?: number;
  /** Writes a tick of the x axis. */
  formatX?: (value: number) => string;
}

const WIDTH = 360;
const MARGIN = { left: 54, right: 16, top: 8, bottom: 36 };
const STYLES = {
  line: html`stroke="#1f66b3" stroke-width="1.3"`,
  dots: html`stroke="#1f66b3" stroke-width="4" stroke-linecap="round" stroke-opacity="0.4"`,
  guide: html`stroke="#56616e" stroke-dasharray="4 3"`,
};

/** Round ticks, and where a value lies between two positions. */
function axisOf(
  values: number[],
  from: number,
  to: number,
): { ticks: number[]; place: (value: number) => number } {
  let [least, most] = extent(values.filter(Number.isFinite));
  if (!(most - least > 1e-9 * Math.abs(most)))
    [least, most] = Number.isFinite(least) ? [least - 1, least + 1] : [0, 1];
  const power = 10 ** Math.floor(Math.log10((most - least) / 4));
  const step = power * ([1, 2, 5].find((unit) => (most - least) / (unit * power) <= 5) ?? 10);
  const first = Math.ceil(least / step);
  return {
    ticks: Array.from({ length: Math.floor(most / step) - first + 1 }, (_, i) => (first + i) * step),
    place: (value) => Number((from + ((value - least) / (most - least)) * (to - from)).toFixed(1)),
  };
}

export function plot(
  series: readonly Series[],
  { xLabel, yLabel, height = 240, formatX }: PlotOptions = {},
): Markup {
  const right = WIDTH - MARGIN.right;
  const bottom = height - MARGIN.bottom;
  const across = axisOf(
    series.flatMap(({ x }) => Array.from(x)),
    MARGIN.left,
    right,
  );
  const up = axisOf(
    series.flatMap(({ y }) => Array.from(y)),
    bottom,
    MARGIN.top,
  );
  const paths = series.map(({ x, y, style = 'line' }) => {
    const moves = Array.from(x, (value, i) => {
      if (!Number.isFinite(y[i])) return '';
      const joined = style !== 'dots' && Number.isFinite(y[i - 1]);
      return `${joined ? 'L' : 'M'}${across.place(value)} ${up.place(y[i])}${joined ? '' : 'h0'}`;
    });
    return html`<path fill="none" d="${moves.join('')}" ${STYLES[style]} />`;
  });
  const label = (x: number, y: number, text?: string, anchor = 'middle'): Markup =>
    html`<text x="${x}" y="${y}" text-anchor="${anchor}">${text}</text>`;
  const rule = (path: string): Markup => html`<path stroke="#e6e9ed" d="${path}" />`;
  const rules = [
    across.ticks.map((tick, i) => [
      rule(`M${across.place(tick)} ${MARGIN.top}V${bottom}`),
      // Dates are too long for every tick to have one.
      (!formatX || across.ticks.length < 4 || i % 2 === 0) &&
        label(across.place(tick), bottom + 14, formatX?.(tick) ?? brief(tick, 8)),
    ]),
    up.ticks.map((tick) => [
      rule(`M${MARGIN.left} ${up.place(tick)}H${right}`),
      label(MARGIN.left - 5, up.place(tick) + 4, brief(tick, 8), 'end'),
    ]),
  ];
  const titles = [
    label((MARGIN.left + right) / 2, height - 5, xLabel),
    html`<g transform="rotate(-90)">${label(-bottom / 2, 11, yLabel)}</g>`,
  ];
  return html`<svg viewBox="0 0 ${WIDTH} ${height}" role="img">${rules}${paths}${titles}</svg>`;
}
