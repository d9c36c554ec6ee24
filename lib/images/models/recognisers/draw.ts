import { checkOptions, runShape, type RunOptions } from '../../../core/options.js';
import type { StoredModel } from '../../../files/stored-model.js';
import { standardize } from '../../frame/stack.js';
import { checkImages, rasterOf, type ImageSource } from '../../image.js';
import { openBackend } from '../../kernels/open.js';
import { crop } from '../../recognition/warp.js';
import { drawOverlay, type Mark } from '../../render/overlay.js';
import { checkDetectors, templatesOf, type Detection } from './detect.js';
import { photoOf } from './photo.js';

/** The image with each detection's box, score and deformed sketch, as a PNG file's bytes. */
export async function drawDetections(
  image: ImageSource,
  found: readonly { model: StoredModel; detections: readonly Detection[] }[],
  options: RunOptions = {},
): Promise<Uint8Array> {
  checkOptions(runShape, options);
  checkImages([image]);
  checkDetectors(found.map(({ model }) => model));
  const backend = await openBackend(options);
  const scene = await rasterOf(image, 0);
  const marks: Mark[] = [];
  for (const { model, detections } of found) {
    for (const box of detections) {
      const template = templatesOf(model)[box.template ?? 0];
      const { size } = template.settings;
      const upright = await standardize(await crop(backend, scene, [box], size));
      marks.push({
        box,
        score: box.score,
        sketch: { size, strokes: await template.strokesIn(backend, upright) },
      });
    }
  }
  return drawOverlay(await photoOf(image), marks);
}
