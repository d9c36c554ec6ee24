// The filters, straight from their definitions, in float64.

function tabulate(half, envelopeAt, waveAt) {
  const envelope = [];
  const wave = [];
  for (let row = -half; row <= half; row++) {
    for (let column = -half; column <= half; column++) {
      envelope.push(row ** 2 + column ** 2 <= half ** 2 + (half % 1) ? envelopeAt(row, column) : 0);
      wave.push(waveAt(row, column));
    }
  }
  const offset = sum(envelope.map((e, i) => e * wave[i])) / sum(envelope);
  const taps = envelope.map((e, i) => e * (wave[i] - offset));
  const norm = Math.sqrt(sum(taps.map((tap) => tap * tap)));
  return { half, taps: Float64Array.from(taps, (tap) => tap / norm) };
}

const sum = (values) => values.reduce((a, b) => a + b, 0);

export function gabor(scale, k, half = Math.floor(12 * scale + 0.5)) {
  const angle = (Math.PI * k) / 16;
  const u = (row, column) => (row * Math.cos(angle) + column * Math.sin(angle)) / scale;
  const v = (row, column) => (column * Math.cos(angle) - row * Math.sin(angle)) / scale;
  const envelope = (row, column) => Math.exp(-(4 * u(row, column) ** 2 + v(row, column) ** 2) / 100);
  return [Math.cos, Math.sin].map((wave) => tabulate(half, envelope, (y, x) => wave(u(y, x))));
}

function dog(width) {
  const gaussian = (deviation) => (row, column) => Math.exp(-(row ** 2 + column ** 2) / (2 * deviation ** 2));
  const [outer, inner] = [gaussian(width / 6), gaussian(width / 12)];
  return [tabulate(Math.floor(width / 2), outer, (y, x) => inner(y, x) / outer(y, x))];
}

/** A list of filters, each a list of its parts. */
export function filtersOf({ scales = [], dog: widths = [] }) {
  return [
    ...scales.flatMap((scale) => Array.from({ length: 16 }, (_, k) => gabor(scale, k))),
    ...widths.map(dog),
  ];
}
