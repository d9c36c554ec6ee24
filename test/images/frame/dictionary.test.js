import test from 'ava';
import { chooseSpec, Dictionary } from '../../../dist/images/frame/dictionary.js';
import { filtersOf } from '../../reference/filters.js';
import { close, joined } from '../../support/numbers.js';

test('the taps follow their definitions, with zero mean and unit norm', async (t) => {
  const spec = { scales: [0.25, 0.7, 1.4, 4], dog: [3, 12, 39] };
  const dictionary = new Dictionary(spec);
  const [taps, { channels }] = [await dictionary.taps(), dictionary];
  const parts = filtersOf(spec).flat();
  t.is(channels, parts.length);
  close(t, taps, joined(parts.map((part) => part.taps)), 1e-7);
  let first = 0;
  for (const part of parts) {
    const own = taps.subarray(first, (first += part.taps.length));
    t.true(Math.abs(own.reduce((a, b) => a + b)) < 1e-5);
    close(t, [Math.hypot(...own)], [1], 1e-6);
  }
});

test('scale 0.7 has the published values', async (t) => {
  const taps = await new Dictionary({ scales: [0.7], dog: [] }).taps();
  close(t, [taps[8 * 17 + 8], taps[17 * 17 + 9 * 17 + 8]], [0.229716, 0.211449], 3e-6);
});

test('scales that are given are the whole dictionary, unless DoGs are too', (t) => {
  const size = { width: 100, height: 40 };
  t.deepEqual(chooseSpec({}, size), { scales: [0.5, 1, 2, 4, 8], dog: [25, 49, 99, 199] });
  t.deepEqual(chooseSpec({ scales: [1] }, size), { scales: [1], dog: [] });
  t.deepEqual(chooseSpec({ scales: [1], dog: [39] }, size), { scales: [1], dog: [39] });
  t.deepEqual(chooseSpec({ dog: [] }, size), { scales: [0.5, 1, 2, 4, 8], dog: [] });
  t.throws(() => chooseSpec({ scales: [] }, size), { message: /scales/ });
});
