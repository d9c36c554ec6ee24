// A glint in a 16-bit picture is hundreds of times brighter than the pattern beside it.
import test from 'ava';
import { learn, readImages } from 'sparse-frame';
import { clutter, quick, scribbles } from '../../support/images.js';
import { isNear, pasted } from '../../support/scenes.js';
import { tiff } from '../../support/tiff.js';

const SATURATED = 65535;

/** With a square of 3 x 3 saturated pixels. */
function withSpot(image, left, top) {
  const data = image.data.slice();
  for (let y = top; y < top + 3; y++)
    data.fill(SATURATED, y * image.width + left, y * image.width + left + 3);
  return { ...image, data };
}

test('a saturated spot in a TIFF hides neither of two patterns', async (t) => {
  const [unseen, ...seen] = scribbles(1, 7);
  const poses = [
    { x: 35, y: 40, width: 40 },
    { x: 105, y: 75, width: 40 },
  ];
  const plain = poses.reduce((scene, pose) => pasted(scene, unseen, pose), clutter(1, 140, 110));
  const { width, height, data } = withSpot(plain, 120, 10);
  const scenes = await readImages(tiff({ width, height, samples: Uint16Array.from(data) }));
  for (const localContrast of [false, true]) {
    const model = await learn(seen, { ...quick, localContrast });
    const [{ detections }] = await model.detect(scenes, { backend: 'cpu' });
    t.deepEqual(
      poses.map((pose) => detections.filter((found) => isNear(found, pose)).length),
      [1, 1],
    );
  }
});

test('with local contrast, a saturated spot does not take the wavelets', async (t) => {
  const size = { width: 96, height: 32 };
  const images = scribbles(6, 3, { ...size, strokes: 16 }).map((image) => withSpot(image, 88, 14));
  const options = { ...quick, size, dog: [], wavelets: 30, published: true };
  const shareApart = async (localContrast) => {
    const { wavelets } = await learn(images, { ...options, localContrast });
    return wavelets.filter(({ x }) => x < 72).length / wavelets.length;
  };
  t.is(await shareApart(false), 0);
  t.true((await shareApart(true)) > 0.5);
});
