import type { DenseModel, LearnOptions, SparseModel } from '../../index.js';
import { action, percent, type Output } from '../context.js';
import { command, IMAGES, interval, size, TEMPLATE_SIZE, withTemplate } from '../flags.js';

export function learned(model: SparseModel | DenseModel, written: string): Output {
  const { images, wavelets, explained, momentError, momentSamples, converged, threshold } = model.describe();
  const seconds = Object.values(model.run?.seconds ?? {}).reduce((a, b) => a + b, 0);
  const lines = [
    `Learned ${wavelets} wavelets from ${images} images in ${seconds.toFixed(2)} s (${model.run?.backend ?? ''}).` +
      (explained === null ? '' : ` They explain ${percent(explained)}.`),
    `${momentSamples} new samples miss the observed moments by ${percent(momentError)}${converged ? '' : ' (not converged)'}.`,
    `Wrote ${written}`,
  ];
  return { json: { wavelets, threshold, ...model.summary, ...model.run }, text: lines.join('\n') };
}

export const learn = withTemplate(
  command('learn', 'select wavelets for a set of images, then fit their weights', 'cats/ -o cat.npz')
    .argument('<images...>', IMAGES)
    .requiredOption('-o, --output <model.npz>', 'where the model goes')
    .option('--size <WxH>', TEMPLATE_SIZE, size)
    .option('--dense', 'a weight for every wavelet, with no pursuit')
    .option('--align', "also infer each image's position, size, angle and flip")
    .option('--angles <A:B>', 'degrees that --align may turn an image (default: -40:40)', interval)
    .option('--no-flip', 'the pattern is never mirrored')
    .option('--negatives <images...>', 'images without the pattern, to tune detection'),
  '400, or fewer for a small template',
).action(
  action<Omit<LearnOptions, 'negatives'> & { output: string; boxes?: string; negatives?: string[] }>(
    async ({ api, args, flags: { output, boxes, ...flags }, options, prepare }) => {
      const images = await prepare({ images: args, boxes, outputs: [output] });
      const negatives = flags.negatives && (await prepare({ images: flags.negatives, outputs: [output] }));
      const model = await api.learn(images, { ...flags, ...options, negatives });
      await model.save(output);
      return learned(model, output);
    },
  ),
);
