// Pictures and figures of a learned model, for its own page and for its row in a batch's.
import { range, rows } from '../../core/arrays.js';
import { mapFew } from '../../core/map-few.js';
import { checkOptions, runShape, type RunOptions } from '../../core/options.js';
import { percent } from '../../core/text.js';
import { columns, facts, figure, page, picture, section } from '../../report/page.js';
import { plot } from '../../report/plot.js';
import { stackPlanes } from '../frame/stack.js';
import { checkImages, sizeText, type ImageSource } from '../image.js';
import { colourLevelsOf, sheetOf } from '../io/write-images.js';
import { brightnessOf, exposureAt, exposureOf, picturesOf } from '../render/grey.js';
import { composeSheet, type Picture } from '../render/sheet.js';
import { roughSketch } from '../render/sketch.js';
import type { ImageModel } from './model.js';
import { PICTURES_ONLY } from './samples.js';
import type { Summary } from './settings.js';

/** Small JPEG files, in base 64. */
export interface Preview {
  sketch: string;
  samples: string;
}

const PREVIEW = { height: 112, samples: 3 };
const SHOWN = 16;

export const FIT_HEADINGS = ['Moment error', 'Explained', 'Images'];

export function fitFacts({
  momentError,
  converged,
  explained,
  images,
}: Summary): { text: string; value: number }[] {
  return [
    { text: `${percent(momentError)}${converged ? '' : ', not converged'}`, value: momentError },
    { text: explained === null ? '–' : percent(explained), value: explained ?? 1 },
    { text: String(images), value: images },
  ];
}

async function thumbnailOf(pictures: readonly Picture[]): Promise<string> {
  const sheet = await composeSheet(pictures, pictures.length);
  const bounds = { height: PREVIEW.height, width: 8 * PREVIEW.height, fit: 'inside' } as const;
  return (await sheet.resize(bounds).jpeg().toBuffer()).toString('base64');
}

export async function previewOf(model: ImageModel, options: RunOptions): Promise<Preview> {
  const drawing = { ...options, count: PREVIEW.samples, [PICTURES_ONLY]: true };
  const samples = await model.sample(drawing);
  const { size } = model.settings;
  const zoom = PREVIEW.height / Math.max(size.height, size.width / 8);
  return {
    sketch: await thumbnailOf([roughSketch(await model.strokes(), size, zoom)]),
    samples: await thumbnailOf(
      await mapFew(samples, async (sample, i) => ({ ...size, levels: await colourLevelsOf(sample, i) })),
    ),
  };
}

/** One self-contained page on a model and the images that it was learned from. */
export async function learnReport(
  model: ImageModel,
  images: readonly ImageSource[],
  options: RunOptions & { title?: string } = {},
): Promise<Uint8Array> {
  const { title = 'Template', ...run } = options;
  checkOptions(runShape, run);
  checkImages(images);
  const { size } = model.settings;
  const some = images.slice(0, SHOWN);
  const { grey, chroma, stats } = await stackPlanes(some, model.settings, run.signal);
  const inputs = await mapFew(rows(grey, size.width * size.height), async (data, i) => {
    const exposure = model.morph?.appearance ? exposureAt(data, ...brightnessOf(stats[i])) : exposureOf(data);
    return {
      name: some[i].name,
      ...size,
      data,
      ...(await picturesOf({ data, chroma: chroma[i] }, exposure)),
    };
  });
  const { wavelets, components } = model.describe();
  const errors = model.run?.momentErrors ?? [];
  const known = fitFacts(model.summary).map(({ text }, i) => [FIT_HEADINGS[i], text] as const);
  return page(
    title,
    facts([...known, ['Wavelets', wavelets], ['Components', components], ['Size', sizeText(size)]]),
    columns(
      2,
      figure(`${some.length} of the ${images.length} images`, picture(await sheetOf(inputs), 'images')),
      figure('New samples', picture(await sheetOf(await model.sample({ ...run, count: SHOWN })), 'samples')),
    ),
    section(
      'Sketch and convergence',
      columns(
        2,
        figure('The wavelets', picture(await model.sketch(), 'sketch')),
        errors.length > 0 &&
          figure(
            'How far new samples are from the observed moments',
            plot([{ x: range(errors.length), y: errors.map((error) => 100 * error) }], {
              xLabel: 'iteration',
              yLabel: 'error, %',
            }),
          ),
      ),
    ),
  );
}
