import { sum } from '../../core/arrays.js';
import { percent } from '../../core/text.js';
import { formatOf, writeBytes } from '../../files/files.js';
import type { DenseModel, LearnOptions, SparseModel } from '../../index.js';
import { action, type Output } from '../context.js';
import { command, IMAGES, withLearning } from '../flags.js';

export function learned(model: SparseModel | DenseModel, written: string): Output {
  const { images, wavelets, explained, momentError, momentSamples, converged, threshold } = model.describe();
  const seconds = sum(Object.values(model.run?.seconds ?? {}));
  const lines = [
    `Learned ${wavelets} wavelets from ${images} images in ${seconds.toFixed(2)} s (${model.run?.backend ?? ''}).` +
      (explained === null ? '' : ` They explain ${percent(explained)}.`),
    `${momentSamples} new samples miss the observed moments by ${percent(momentError)}${converged ? '' : ' (not converged)'}.`,
    `Wrote ${written}`,
  ];
  return { json: { wavelets, threshold, ...model.summary, ...model.run }, text: lines.join('\n') };
}

export const learnCommand = withLearning(
  command('learn', 'select wavelets for a set of images, then fit their weights', 'cats/ -o cat.npz')
    .argument('<images...>', IMAGES)
    .requiredOption('-o, --output <model.npz>', 'where the model goes')
    .option('--report <file.html>', 'one page of the images, sketch, samples and convergence'),
).action(
  action<
    Omit<LearnOptions, 'negatives'> & {
      output: string;
      report?: string;
      boxes?: string;
      negatives?: string[];
    }
  >(async ({ args, flags: { output, report, boxes, ...flags }, options, prepare }) => {
    const { learn } = await import('../../images/models/learn.js');
    if (report !== undefined) formatOf(report, ['.html', '.htm']);
    const images = await prepare({ images: args, boxes, outputs: [output, report] });
    const negatives =
      flags.negatives && (await prepare({ images: flags.negatives, outputs: [output, report] }));
    const model = await learn(images, { ...flags, ...options, negatives });
    await model.save(output);
    if (report !== undefined) {
      const { learnReport } = await import('../../images/models/report.js');
      await writeBytes(report, await learnReport(model, images, { ...options, title: output }));
    }
    return learned(model, [output, report ?? []].flat().join(' and '));
  }),
);
