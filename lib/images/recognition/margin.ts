// Linear classifiers with the squared hinge loss or the plain squared one, one for each row of the targets, by conjugate
// gradients. The weights are never formed: they are their prior covariance times a sum of examples.
import { addTo, dot, joined, rows, sum } from '../../core/arrays.js';
import { breathe } from '../../core/tasks.js';

export interface Problem {
  /** Output x example: positive or negative, by as much as the example counts. Zero leaves it out. */
  targets: Float32Array;
  examples: number;
  /** Output x example: the scores, without a bias, of the weights that these shares of the examples make. */
  scoresOf: (shares: Float32Array) => Promise<Float32Array>;
  iterations: number;
  /** Default true: a score past its target costs nothing. */
  hinge?: boolean;
}

export interface Margins {
  /** Both are output x example. */
  shares: Float32Array;
  scores: Float32Array;
  biases: Float32Array;
}

/** A bias has a prior variance of 1, so it is the sum of the shares. */
const biasOf = sum;

/** Half the derivative of an example's loss. */
const slopeOf = (target: number, score: number, hinge: boolean): number =>
  target * Math.min(hinge ? 0 : Infinity, Math.sign(target) * score - 1);

class Output {
  readonly shares: Float32Array;
  readonly scores: Float32Array;
  /** The search direction, and what it does to the scores. */
  readonly #direction: Float32Array;
  readonly #changes: Float32Array;
  #previous?: { gradient: Float32Array; length: number };

  constructor(
    private readonly targets: Float32Array,
    private readonly hinge: boolean,
  ) {
    [this.shares, this.scores, this.#direction, this.#changes] = [0, 1, 2, 3].map(
      () => new Float32Array(targets.length),
    );
  }

  gradient(): Float32Array {
    return this.shares.map((share, i) => share + slopeOf(this.targets[i], this.scores[i], this.hinge));
  }

  /** Polak and Ribière's rule. */
  aim(gradient: Float32Array, unbiased: Float32Array): void {
    const bias = biasOf(gradient);
    const effect = unbiased.map((score) => score + bias);
    const length = dot(gradient, effect);
    const keep = this.#previous?.length
      ? Math.max(0, (length - dot(this.#previous.gradient, effect)) / this.#previous.length)
      : 0;
    for (let i = 0; i < gradient.length; i++) {
      this.#direction[i] = keep * this.#direction[i] - gradient[i];
      this.#changes[i] = keep * this.#changes[i] - effect[i];
    }
    this.#previous = { gradient, length };
  }

  /** Newton steps along the direction. */
  advance(): void {
    const { targets, scores } = this;
    const changes = this.#changes;
    const priorSlope = dot(this.shares, changes);
    const priorCurvature = dot(this.#direction, changes);
    let step = 0;
    for (let round = 0; round < 5 && priorCurvature > 0; round++) {
      let slope = priorSlope + step * priorCurvature;
      let curvature = priorCurvature;
      for (let i = 0; i < targets.length; i++) {
        const own = slopeOf(targets[i], scores[i] + step * changes[i], this.hinge);
        slope += own * changes[i];
        if (own !== 0) curvature += Math.abs(targets[i]) * changes[i] * changes[i];
      }
      step -= slope / curvature;
    }
    addTo(this.shares, this.#direction, step);
    addTo(scores, changes, step);
  }
}

export async function fitMargins(
  { targets, examples, scoresOf, iterations, hinge = true }: Problem,
  step: (done: number) => void,
): Promise<Margins> {
  const outputs = rows(targets, examples).map((own) => new Output(own, hinge));
  for (let iteration = 0; iteration < iterations; iteration++) {
    step(iteration);
    const gradients = outputs.map((output) => output.gradient());
    const effects = rows(await scoresOf(joined(gradients)), examples);
    for (const [k, output] of outputs.entries()) {
      await breathe();
      output.aim(gradients[k], effects[k]);
      output.advance();
    }
  }
  return {
    shares: joined(outputs.map(({ shares }) => shares)),
    scores: joined(outputs.map(({ scores }) => scores)),
    biases: Float32Array.from(outputs, ({ shares }) => biasOf(shares)),
  };
}
