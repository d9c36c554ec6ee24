import { boxAt, crop } from '../../../dist/images/recognition/warp.js';
import { close, seeded } from '../../support/numbers.js';
import { onEachTarget } from '../../support/targets.js';

const imageOf = (width, height, at) => ({
  width,
  height,
  data: new Float32Array(width * height).map((_, i) => at((i % width) + 0.5, Math.floor(i / width) + 0.5)),
});

onEachTarget('a window of a smooth image has its values, at any pose', async (t, backend) => {
  const surface = (x, y) => 2 + Math.sin(x / 17) * Math.cos(y / 13 + x / 40);
  const [image, size] = [imageOf(120, 110, surface), { width: 21, height: 10 }];
  for (const pose of [
    {},
    { flipped: true, width: 9 },
    { angle: 30, height: 7 },
    { angle: -110, flipped: true },
  ]) {
    const box = { x: 61.3, y: 52.9, width: 40, height: 25, angle: 0, flipped: false, ...pose };
    const [cos, sin] = [Math.cos, Math.sin].map((wave) => wave((box.angle * Math.PI) / 180));
    const expected = imageOf(21, 10, (x, y) => {
      const [u, v] = [(x / 21 - 0.5) * box.width * (box.flipped ? -1 : 1), (y / 10 - 0.5) * box.height];
      return surface(box.x + u * cos + v * sin, box.y - u * sin + v * cos);
    });
    close(t, await crop(backend, image, [box], size), expected.data, 1e-3, JSON.stringify(pose));
  }
});

onEachTarget('whole pixels are copied, and the edge goes on for ever', async (t, backend) => {
  const random = seeded(1);
  for (const [width, height] of [
    [1, 1],
    [3, 2],
    [37, 300],
  ]) {
    const image = imageOf(width, height, () => random.normal());
    const size = { width: width + 9, height: height + 7 };
    const within = (value, side) => Math.min(Math.max(Math.floor(value), 0), side - 1);
    const expected = imageOf(
      size.width,
      size.height,
      (x, y) => image.data[within(y - 3, height) * width + within(x - 5, width)],
    );
    t.deepEqual(await crop(backend, image, [boxAt(-5, -3, size)], size), expected.data);
  }
});

onEachTarget('shrinking does not alias, and any finite window is safe', async (t, backend) => {
  const stripes = imageOf(200, 200, (x) => Math.cos(2.5 * x));
  const size = { width: 8, height: 8 };
  for (const angle of [0, 20]) {
    const window = await crop(
      backend,
      stripes,
      [{ x: 100, y: 100, width: 80, height: 80, angle, flipped: false }],
      size,
    );
    t.true(window.every((value) => Math.abs(value) < 0.01));
  }
  const wild = [
    { x: -1e8, width: 1e8 },
    { width: 1e-6, height: 1e6, angle: 45 },
  ].map((pose) => ({ ...boxAt(0, 0, size), ...pose }));
  t.true((await crop(backend, stripes, wild, size)).every(Number.isFinite));
  await t.throwsAsync(crop(backend, stripes, [boxAt(NaN, 0, size)], size), { message: /^views: / });
});
