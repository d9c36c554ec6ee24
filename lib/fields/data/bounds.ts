// The values that a variable can take, from what its file says and from the values themselves.
import type { Quantity } from './types.js';

export type Bounds = readonly [low: number, high: number];

/** Parts of CF standard names. A quantity with a sign has none of the bounds that the rest of its name suggests. */
const SIGNED = /anomaly|tendency|change|difference|ward_|net_|minus|bias|log10|convergence|divergence/;
const FRACTION = /area_fraction|albedo|^(mass|mole|volume)_fraction/;
const AMOUNT =
  /precipitation|rainfall|snowfall|_amount|thickness|concentration|speed|humidity|wave.*height|salinity|mixing_ratio|mass_content/;

/** A least or greatest value is a bound if it is met this often: so many times, and in this share of the values. */
const PILE = { count: 5, share: 0.01 };
/** Rounded values pile up too, so a bound other than zero must be met this many times more often than its neighbour. */
const STEEPNESS = 5;
/** Positive values that come within this share of their range of zero, and never pass it, are amounts. */
const NEAR_ZERO = 0.02;
const FEWEST_VALUES = 100;

function named({ standardName = '', units = '' }: Quantity): Bounds {
  if (SIGNED.test(standardName)) return [-Infinity, Infinity];
  if (FRACTION.test(standardName))
    return [0, /^(%|percent)$/i.test(units) ? 100 : /^(1|fraction|0-1|)$/i.test(units) ? 1 : Infinity];
  return [AMOUNT.test(standardName) ? 0 : -Infinity, Infinity];
}

/** Whether the least value, or the greatest, is piled up. */
function piled(sorted: Float64Array, fromTop: boolean): boolean {
  const at = (i: number): number => sorted[fromTop ? sorted.length - 1 - i : i];
  let own = 1;
  while (own < sorted.length && at(own) === at(0)) own++;
  let next = 0;
  while (own + next < sorted.length && at(own + next) === at(own)) next++;
  const round = at(0) === 0 || (fromTop && (at(0) === 1 || at(0) === 100));
  return own >= Math.max(PILE.count, PILE.share * sorted.length) && own >= (round ? 1 : STEEPNESS) * next;
}

/** `sorted` is a sample of the values that has the least and the greatest. No bound is set that a value passes. */
export function boundsOf(quantity: Quantity, sorted: Float64Array): Bounds {
  const least = sorted[0];
  const most = sorted[sorted.length - 1];
  const said = [named(quantity), quantity.validRange ?? [-Infinity, Infinity]];
  // Packing may leave a value just past its bound.
  const slack = 1e-3 * (most - least);
  const lows = said.map(([low]) => low).filter((low) => low <= least + slack);
  const highs = said.map(([, high]) => high).filter((high) => high >= most - slack);
  if (piled(sorted, false)) lows.push(least);
  if (piled(sorted, true)) highs.push(most);
  const temperature = /celsius|fahrenheit|^(deg(rees?)?[ _]?|°)?[cf]$/i.test(quantity.units ?? '');
  if (sorted.length >= FEWEST_VALUES && least >= 0 && least <= NEAR_ZERO * most && !temperature) lows.push(0);
  if (/^(%|percent)$/i.test(quantity.units ?? '') && least >= 0 && most <= 100) {
    lows.push(0);
    highs.push(100);
  }
  return [Math.max(-Infinity, ...lows), Math.min(Infinity, ...highs)];
}
