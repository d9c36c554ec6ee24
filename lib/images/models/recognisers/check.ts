import { extent } from '../../../core/arrays.js';
import { UsageError } from '../../../core/errors.js';
import { mapFew } from '../../../core/map-few.js';
import { checkRoom } from '../../../core/memory.js';
import { between, checkOptions, flag, runShape, type RunOptions } from '../../../core/options.js';
import { abortable } from '../../../core/tasks.js';
import { checkImages, fewOf, nameOf, type ImageSource, type Raster } from '../../image.js';
import { openBackend } from '../../kernels/open.js';
import { Checker, inImage } from '../../recognition/checks/checker.js';
import { regionsOf, thresholdFor, type Region } from '../../recognition/checks/verdict.js';
import { Extractor } from '../../recognition/extractor.js';
import { drawOverlay } from '../../render/overlay.js';
import type { ImageModel } from '../model.js';
import { photoOf } from './photo.js';

export interface CheckOptions extends RunOptions {
  /** The share of good images that may fail. Default 0.05. */
  falseAlarms?: number;
  /** Also give each image's `map`. */
  maps?: boolean;
}

export interface Checked {
  file: string;
  /** The highest in the image. Higher is worse, and about 1.2 is usual for one place in a good image. */
  anomaly: number;
  /** An image passes if its anomaly is no higher. */
  threshold: number;
  passed: boolean;
  /** Where the anomaly is over the threshold, worst first. */
  regions: Region[];
  /** The anomaly at each of the image's pixels. */
  map?: Raster;
}

const checkShape = { ...runShape, falseAlarms: between(1e-9, 1), maps: flag };

export async function checkWith(
  model: ImageModel,
  images: readonly ImageSource[],
  options: CheckOptions,
): Promise<Checked[]> {
  const { checks } = model.pattern;
  checkOptions(checkShape, options);
  checkImages(images);
  if (!checks)
    throw new UsageError(
      'check needs a model that was learned with the checks option. Learn it again with that.',
    );
  const { falseAlarms = 0.05, maps = false, signal, onProgress } = options;
  if (maps)
    checkRoom(
      'the maps',
      images.reduce((total, { width, height }) => total + width * height, 0),
    );
  const threshold = thresholdFor(checks.anomalies, falseAlarms);

  return abortable(signal, async () => {
    const backend = await openBackend(options);
    const checker = await Checker.of(await Extractor.ofAmplitudes(backend, signal), checks);
    let done = 0;
    const checkOne = async (image: ImageSource, i: number): Promise<Checked> => {
      const { width, height } = image;
      const { map, placement } = await checker.check(image, i);
      const [, anomaly] = extent(map.data);
      const regions = regionsOf(map, threshold, placement, image);
      const whole = maps ? { width, height, data: await inImage(backend, map, placement, image) } : undefined;
      onProgress?.({ stage: 'check', done: ++done, total: images.length });
      return {
        file: nameOf(image, i),
        anomaly,
        threshold,
        passed: anomaly <= threshold,
        regions,
        ...(whole && { map: whole }),
      };
    };
    return mapFew(images, checkOne, signal, fewOf(images));
  });
}

/** The heat starts at this share of the threshold, and is hottest at that. */
const HEAT = { cold: 0.75, hot: 1.6 };

/** The image with its regions, and a heat map if it was checked with `maps`, as a PNG file's bytes. */
export async function drawCheck(
  image: ImageSource,
  { threshold, regions, map }: Checked,
): Promise<Uint8Array> {
  checkImages([image]);
  const marks = regions.map(({ anomaly, ...box }) => ({
    box: { ...box, angle: 0, flipped: false },
    score: anomaly,
  }));
  const heat = map?.data.map((anomaly) => (anomaly / threshold - HEAT.cold) / (HEAT.hot - HEAT.cold));
  return drawOverlay(await photoOf(image), marks, heat);
}
