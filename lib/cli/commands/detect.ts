import { writeBytes } from '../../files/files.js';
import type { Detection, DetectOptions } from '../../index.js';
import { action, line } from '../context.js';
import { command, IMAGES, interval, number } from '../flags.js';
import { loadModels } from '../models.js';
import { picturePaths } from '../pictures.js';

const place = ({ x, y, width, height, angle, flipped }: Detection): string =>
  `${width.toFixed(0)}x${height.toFixed(0)} at ${x.toFixed(1)},${y.toFixed(1)}, ${Math.round(angle)}°${flipped ? ', flipped' : ''}`;

export const detectCommand = command('detect', 'find a pattern in scenes', 'car.npz streets/ --draw found/')
  .argument('<model.npz>', 'a model, or a folder of models')
  .argument('<images...>', IMAGES)
  .option(
    '--threshold <score>',
    'the lowest score that counts (default: from clutter and the size of the search)',
    number,
  )
  .option(
    '--object-size <MIN:MAX>',
    "the box's width in pixels (default: 0.7 to 1.4 times the training images')",
    interval,
  )
  .option('--angles <A:B>', 'degrees anticlockwise (default: -25:25)', interval)
  .option('--no-flip', 'do not look for the mirror image')
  .option('--max <n>', 'the most detections in an image, for each model', number)
  .option(
    '--overlap <share>',
    'how much two detections may overlap, from 0 to 1 (default: 1, unless they share their evidence)',
    number,
  )
  .option('--draw <folder>', 'draw each image with its boxes, their scores and their sketches')
  .action(
    action<DetectOptions & { draw?: string }>(
      async ({ args: [path, ...paths], flags: { draw, ...flags }, options, prepare }) => {
        const { detectWith } = await import('../../images/models/recognisers/detect.js');
        const { models, names } = await loadModels(path);
        const images = await prepare({ images: paths });
        const pictures = draw === undefined ? [] : await picturePaths(draw, images, paths);
        const found = await detectWith(models, images, { ...flags, ...options });
        for (const [i, picture] of pictures.entries()) {
          const all = models.map((model, m) => ({ model, detections: found[m][i].detections }));
          const { drawDetections } = await import('../../images/models/recognisers/draw.js');
          await writeBytes(picture, await drawDetections(images[i], all, options));
        }
        const json = images.flatMap((_, i) => names.map((model, m) => ({ model, ...found[m][i] })));
        const lines = json.flatMap(({ file, model, detections }) =>
          detections.map((detection) => line(detection.score.toFixed(1), file, place(detection), model)),
        );
        return { json, text: lines.join('\n') || 'Nothing was found.' };
      },
    ),
  );
