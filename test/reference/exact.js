// What is known exactly of p(I), proportional to exp(sum of weight * |response| - |I|² / 2).

const density = (x) => Math.exp((-x * x) / 2) / Math.sqrt(2 * Math.PI);

function cumulative(x) {
  let total = 0;
  for (let term = x, k = 3; Math.abs(term) > 1e-17; term *= (x * x) / k, k += 2) total += term;
  return 0.5 + density(x) * total;
}

/** For orthonormal wavelets. */
export const logZOf = (weights) =>
  weights.reduce((total, w) => total + (w * w) / 2 + Math.log(2 * cumulative(w)), 0);
export const meanAbsOf = (weight) => weight + density(weight) / cumulative(weight);

/** For one orthonormal wavelet whose reference has the mean `offset`: a normal on each side of zero. */
export function aboutOffset(weight, offset) {
  const [above, below] = [weight + offset, weight - offset].map((centre) => ({
    mass: Math.exp((centre ** 2 - offset ** 2) / 2) * cumulative(centre),
    size: meanAbsOf(centre),
  }));
  const total = above.mass + below.mass;
  return {
    logZ: Math.log(total),
    meanAbs: (above.mass * above.size + below.mass * below.size) / total,
    mean: (above.mass * above.size - below.mass * below.size) / total,
  };
}

/** A draw of one orthonormal wavelet's response. */
export function drawResponse(weight, random) {
  for (;;) {
    const size = weight + random.normal();
    if (size > 0) return random.uniform() < 0.5 ? -size : size;
  }
}

/** For two wavelets with a given overlap, by quadrature. */
export function coupledPair(overlap, [a, b]) {
  const step = 0.02;
  const totals = [0, 0, 0];
  for (let u = -11.99; u < 12; u += step) {
    for (let v = -11.99; v < 12; v += step) {
      const [first, second] = [Math.abs(u), Math.abs(overlap * u + Math.sqrt(1 - overlap ** 2) * v)];
      const mass = Math.exp(a * first + b * second) * density(u) * density(v) * step ** 2;
      [1, first, second].forEach((value, i) => (totals[i] += value * mass));
    }
  }
  return { logZ: Math.log(totals[0]), means: [totals[1] / totals[0], totals[2] / totals[0]] };
}
