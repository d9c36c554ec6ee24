// Brings points to the units of the field that they join.
import { mean } from '../../core/arrays.js';
import { InputError } from '../../core/errors.js';
import { sampleOf } from './screen.js';
import type { Source } from './source.js';

/** A value v in these units is `offset + scale * v` in the first units of the same dimension. */
const UNITS: [names: RegExp, dimension: string, scale: number, offset?: number][] = [
  [/^(k|kelvin|deg(rees?)?k(elvin)?)$/, 'temperature', 1],
  [/^(c|celsius|°c|deg(rees?)?c(elsius)?)$/, 'temperature', 1, 273.15],
  [/^(f|fahrenheit|°f|deg(rees?)?f(ahrenheit)?)$/, 'temperature', 5 / 9, 459.67 * (5 / 9)],
  [/^(m|met(er|re)s?)$/, 'length', 1],
  [/^(cm|centimet(er|re)s?)$/, 'length', 0.01],
  [/^(mm|millimet(er|re)s?|kgm-2|kg\/m2)$/, 'length', 0.001],
  [/^(in|inch(es)?)$/, 'length', 0.0254],
  [/^(ft|feet)$/, 'length', 0.3048],
  [/^(m\/s|ms-1)$/, 'speed', 1],
  [/^(cm\/s|cms-1)$/, 'speed', 0.01],
  [/^(km\/h|kmh-1)$/, 'speed', 1 / 3.6],
  [/^(kt|kn|knots?)$/, 'speed', 1852 / 3600],
  [/^pa$/, 'pressure', 1],
  [/^(hpa|mb|mbar|millibars?)$/, 'pressure', 100],
  [/^kpa$/, 'pressure', 1000],
  [/^(1|fraction)$/, 'ratio', 1],
  [/^(%|percent)$/, 'ratio', 0.01],
];

/** Points whose mean lies this many spans of the field's values outside them are in other units. */
const FAR = 2;

const plain = (units: string): string => units.toLowerCase().replace(/[\s_.^*]/g, '');

/** Converts the points where both units are given. Otherwise it refuses points that cannot be of the same quantity. */
export function inFieldUnits(source: Source): Source {
  const { points } = source;
  const field = source.fields.at(0);
  if (!field || !points) return source;
  const [from, to] = [points, field].map(({ units = '' }) =>
    UNITS.find(([names]) => names.test(plain(units))),
  );
  if (from && to) {
    const [, dimension, scale, offset = 0] = from;
    const [, wanted, unit, origin = 0] = to;
    if (dimension !== wanted)
      throw new InputError(
        `the points are in ${points.units}, which cannot be converted to the field's ${field.units}.`,
      );
    const values = Float64Array.from(points.values, (value) => (offset - origin + scale * value) / unit);
    const errors = points.errors && Float64Array.from(points.errors, (error) => (scale * error) / unit);
    return { ...source, points: { ...points, values, errors, units: field.units } };
  }
  const own = sampleOf(field.data);
  const level = mean(sampleOf(points.values));
  const span = own[own.length - 1] - own[0];
  if (span > 0 && Math.max(own[0] - level, level - own[own.length - 1]) > FAR * span)
    throw new InputError(
      `the points are about ${level.toPrecision(3)}, and the field is about ${mean(own).toPrecision(3)} ${field.units ?? ''}`.trim() +
        `. Give the points' units in their heading, as in "value (degC)", or convert them.`,
    );
  return source;
}
