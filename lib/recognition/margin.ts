// Linear classifiers with the squared hinge loss, one for each column of the targets, by
// preconditioned conjugate gradients. A step reads the examples twice, whatever their number.
import { columnProducts, rowProducts } from '../backend/algebra.js';
import type { Backend } from '../backend/backend.js';
import { addTo, dot, rows } from '../core/arrays.js';

export interface Problem {
  /** Example x feature. */
  examples: Float32Array;
  features: number;
  /** Example x output: positive or negative, by as much as the example counts. Zero leaves it out. */
  targets: Float32Array;
  /** Multiplies a row of weights by their prior covariance. */
  prior: (weights: Float32Array) => Promise<Float32Array> | Float32Array;
  iterations: number;
}

export interface Linear {
  /** Output x feature. */
  weights: Float32Array;
  biases: Float32Array;
  /** Example x output. */
  scores: Float32Array;
}

/** The prior variance of a bias. */
const BIAS = 1;

/** Half the derivative of an example's loss. */
const slopeOf = (target: number, score: number): number =>
  target * Math.min(0, Math.sign(target) * score - 1);

/** One output's state. `dual` is the weights over their prior, which is thus never inverted. */
class Output {
  readonly weights: Float32Array;
  readonly #dual: Float32Array;
  readonly direction: Float32Array;
  readonly #dualDirection: Float32Array;
  #previous?: { gradient: Float32Array; length: number };

  /** The bias comes last. */
  constructor(size: number) {
    [this.weights, this.#dual, this.direction, this.#dualDirection] = [0, 1, 2, 3].map(
      () => new Float32Array(size),
    );
  }

  /** Polak and Ribière's rule. */
  async aim(lossGradient: Float32Array, biasGradient: number, prior: Problem['prior']): Promise<void> {
    const [gradient, natural] = [this.#dual.slice(), new Float32Array(this.weights.length)];
    const last = lossGradient.length;
    addTo(gradient.subarray(0, last), lossGradient);
    gradient[last] += biasGradient;
    natural.set(await prior(gradient.subarray(0, last)));
    natural[last] = BIAS * gradient[last];
    const length = dot(gradient, natural);
    const keep = this.#previous?.length
      ? Math.max(0, (length - dot(this.#previous.gradient, natural)) / this.#previous.length)
      : 0;
    for (let i = 0; i <= last; i++) {
      this.direction[i] = keep * this.direction[i] - natural[i];
      this.#dualDirection[i] = keep * this.#dualDirection[i] - gradient[i];
    }
    this.#previous = { gradient, length };
  }

  /** Newton steps along the direction. `at` gives an example's target, score and change of score. */
  advance(count: number, at: (example: number) => [number, number, number]): number {
    const [lean, bend] = [dot(this.#dual, this.direction), dot(this.#dualDirection, this.direction)];
    let step = 0;
    for (let round = 0; round < 5 && bend > 0; round++) {
      let [slope, curvature] = [lean + step * bend, bend];
      for (let i = 0; i < count; i++) {
        const [target, score, change] = at(i);
        const own = slopeOf(target, score + step * change);
        slope += own * change;
        if (own !== 0) curvature += Math.abs(target) * change * change;
      }
      step -= slope / curvature;
    }
    addTo(this.weights, this.direction, step);
    addTo(this.#dual, this.#dualDirection, step);
    return step;
  }
}

export async function fitMargins(
  backend: Backend,
  { examples, features, targets, prior, iterations }: Problem,
  step: (done: number) => void,
): Promise<Linear> {
  const count = examples.length / features;
  const width = targets.length / count;
  const outputs = Array.from({ length: width }, () => new Output(features + 1));
  const scores = new Float32Array(targets.length);
  const gather = (row: (output: Output) => Float32Array): Float32Array => {
    const all = new Float32Array(width * features);
    outputs.forEach((output, k) => {
      all.set(row(output).subarray(0, features), k * features);
    });
    return all;
  };
  for (let iteration = 0; iteration < iterations; iteration++) {
    step(iteration);
    const slopes = scores.map((score, i) => slopeOf(targets[i], score));
    const gradients = rows(await columnProducts(backend, slopes, examples, count), features);
    for (const [k, output] of outputs.entries()) {
      let total = 0;
      for (let i = k; i < slopes.length; i += width) total += slopes[i];
      await output.aim(gradients[k], total, prior);
    }
    const changes = await rowProducts(
      backend,
      examples,
      gather(({ direction }) => direction),
      features,
    );
    for (const [k, output] of outputs.entries()) {
      for (let i = k; i < changes.length; i += width) changes[i] += output.direction[features];
      const length = output.advance(count, (i) => [
        targets[i * width + k],
        scores[i * width + k],
        changes[i * width + k],
      ]);
      for (let i = k; i < changes.length; i += width) scores[i] += length * changes[i];
    }
  }
  return {
    weights: gather(({ weights }) => weights),
    biases: Float32Array.from(outputs, ({ weights }) => weights[features]),
    scores,
  };
}
