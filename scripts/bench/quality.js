// What default options give on real classes: the fit, pictures of samples, and how well unseen
// images of a model's class outscore those of the others.
import { join } from 'node:path';
import { mean } from '../../dist/core/arrays.js';
import { percent } from '../../dist/core/text.js';
import { learn, readImages, writeImages } from '../../dist/index.js';
import { duration } from './measure.js';

/** @param {string} data @param {string} name */
async function halves(data, name) {
  const all = await readImages(join(data, 'images', name));
  if (name.includes('/train/'))
    return { seen: all, unseen: await readImages(join(data, 'images', name.replace('/train/', '/test/'))) };
  const cut = Math.round(0.65 * all.length);
  return { seen: all.slice(0, cut), unseen: all.slice(cut) };
}

/**
 * @param {string} data @param {string[]} names @param {'cpu' | 'cuda'} backend @param {string} folder for the pictures
 * @returns {AsyncGenerator<string[]>}
 */
async function* classes(data, names, backend, folder) {
  const sets = await Promise.all(names.map((name) => halves(data, name)));
  for (const [i, { seen }] of sets.entries()) {
    const model = await learn(seen, { backend });
    await writeImages(await model.sample({ backend }), join(folder, `${names[i].replaceAll('/', '-')}.png`));
    const scores = await Promise.all(sets.map(({ unseen }) => model.score(unseen, { backend })));
    const wins = scores
      .filter((_, j) => j !== i)
      .map((other) => mean(scores[i].flatMap((a) => other.map((b) => Number(a > b)))));
    const { pursuit = 0, fit = 0 } = model.run?.seconds ?? {};
    const { explained, momentError } = model.summary;
    const ranking = [percent(mean(wins)), percent(Math.min(...wins))];
    yield [
      names[i],
      `${seen.length}`,
      duration(pursuit + fit),
      percent(explained ?? 0),
      percent(momentError),
      ...ranking,
    ];
  }
}

/** @param {string} data @param {'cpu' | 'cuda'} backend @param {string} folder */
export async function* quality(data, backend, folder) {
  yield ['Class', 'Images', 'Time', 'Explained', 'Moment error', 'Outscores the others', 'At worst'];
  const faces = ['cat', 'tiger', 'panda', 'human', 'deer', 'eagle'].map(
    (name) => `animal-faces/train/${name}`,
  );
  for (const names of [['aligned-faces/cat', 'aligned-faces/tiger', 'clocks', 'cars/pos'], faces])
    yield* classes(data, names, backend, folder);
}
