import { runs } from '../../core/tasks.js';
import { formatOf, writeBytes } from '../../files/files.js';
import type { Checked, CheckOptions } from '../../index.js';
import { action, line } from '../context.js';
import { command, IMAGES, number } from '../flags.js';
import { picturePaths } from '../pictures.js';

/** Pixels of the maps that are held at once, where they are only drawn. */
const DRAWN_PIXELS = 2 ** 25;

function lineOf({ file, anomaly, passed, regions }: Checked): string {
  const places = regions.map(
    ({ x, y, width, height }) =>
      `${width.toFixed(0)}x${height.toFixed(0)} at ${x.toFixed(0)},${y.toFixed(0)}`,
  );
  return line(passed ? 'pass' : 'FAIL', anomaly.toFixed(2), file, places.join('; ') || undefined);
}

export const checkCommand = command(
  'check',
  'find defects, by what good images showed',
  'bottle.npz line/ --draw faults/',
)
  .argument('<model.npz>', 'a model from learn --checks')
  .argument('<images...>', IMAGES)
  .option('--false-alarms <share>', 'the share of good images that may fail (default: 0.05)', number)
  .option('--maps <maps.npy>', 'write the anomaly at each pixel, as count x height x width')
  .option('--draw <folder>', 'draw each image with a heat map')
  .action(
    action<Pick<CheckOptions, 'falseAlarms'> & { maps?: string; draw?: string }>(
      async ({ args: [path, ...paths], flags: { maps, draw, ...flags }, options, prepare }) => {
        const { loadModel } = await import('../../load.js');
        const { commonSize } = await import('../../images/image.js');
        const { drawCheck } = await import('../../images/models/recognisers/check.js');
        if (maps !== undefined) formatOf(maps, ['.npy']);
        const [model, images] = await Promise.all([
          loadModel(path),
          prepare({ images: paths, inputs: [path], outputs: [maps] }),
        ]);
        if (maps !== undefined)
          commonSize(images, 'The maps are one array. Check each size apart, or draw them.');
        const pictures = draw === undefined ? [] : await picturePaths(draw, images, paths);

        const largest = images.reduce((most, { width, height }) => Math.max(most, width * height), 1);
        const atOnce = draw === undefined || maps !== undefined ? images.length : DRAWN_PIXELS / largest;
        const json: Checked[] = [];
        for (const [first, end] of runs(images.length, atOnce)) {
          const some = images.slice(first, end);
          const checked = await model.check(some, {
            ...flags,
            ...options,
            maps: (maps ?? draw) !== undefined,
          });
          for (const [i, picture] of pictures.slice(first, end).entries())
            await writeBytes(picture, await drawCheck(some[i], checked[i]));
          if (maps !== undefined) {
            const { writeImages } = await import('../../images/io/write-images.js');
            await writeImages(
              checked.flatMap(({ file, map }) => (map ? { name: file, ...map } : [])),
              maps,
            );
          }
          for (const own of checked) json.push({ ...own, map: undefined });
        }
        return { json, text: json.map(lineOf).join('\n') };
      },
    ),
  );
