// Decides how far the uncertainty of W shrinks z on a grid that W was not learned on.
//
// The penalty counts once for each observation, so a grid that is `stride` times finer shrinks z `stride`² times
// as hard as the coarse one did. That suits a short record, whose W is poorly known, and spoils a long one.
import type { Engine } from '../inference/engine.js';
import type { FieldModel } from '../inference/refinement.js';
import { estimate } from '../inference/stepwise.js';
import type { Trial } from './gaps.js';
import { Misses } from './misses.js';

/** The penalty is kept whole unless less of it lowers the squared error by this share. */
const WORTHWHILE = 0.02;

export const withPenaltyShare = <M extends FieldModel>(model: M, share: number): M => ({
  ...model,
  penalty: model.penalty.map((penalty) => penalty * share),
});

/** All of the penalty, or as much as shrinks z as on the coarse grid: whichever fills the hidden gaps better. */
export async function penaltyShareOf(
  engine: Engine,
  model: FieldModel,
  { shown, hidden }: Trial,
  stride: number,
): Promise<number> {
  const costOf = async (share: number): Promise<number> => {
    const { means } = await estimate(engine, withPenaltyShare(model, share), shown, hidden);
    return new Misses(engine, shown, hidden).add(means).cost;
  };
  const coarse = 1 / stride ** 2;
  return (await costOf(coarse)) < (await costOf(1)) - WORTHWHILE ? coarse : 1;
}
