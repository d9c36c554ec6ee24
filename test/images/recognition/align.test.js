import { writeFile } from 'node:fs/promises';
import test from 'ava';
import { learn, readBoxes } from 'sparse-frame';
import { evenContrast } from '../../../dist/images/frame/contrast.js';
import { blank, quick, scratch, scribbles } from '../../support/images.js';
import { close, seeded } from '../../support/numbers.js';
import { pasted } from '../../support/scenes.js';

const size = { width: 48, height: 48 };

test('align undoes random poses, and the template explains more', async (t) => {
  const { uniform } = seeded(4);
  const around = (spread) => spread * (2 * uniform() - 1);
  const originals = scribbles(4, 10, { ...size, strokes: 10, jitter: 0.2 });
  const truths = originals.map((_, i) => ({
    x: 24 + around(4),
    y: 24 + around(4),
    width: 48 * 1.18 ** around(1),
    angle: around(22),
    flipped: i % 3 === 0,
  }));
  const ground = { ...blank(48, 48), data: new Float32Array(48 * 48).fill(60) };
  const images = originals.map((image, i) => pasted(ground, image, truths[i]));
  const options = { ...quick, size, wavelets: 30, scales: [0.5], dog: [], shift: 0, published: true };
  const aligned = await learn(images, { ...options, align: true });

  // The template's own frame is free, so each pose is taken back into the original's frame.
  const frames = aligned.run.poses.map((pose, i) => {
    const { x, y, width, angle, flipped } = truths[i];
    const [cos, sin] = [Math.cos, Math.sin].map((wave) => (wave((angle * Math.PI) / 180) * 48) / width);
    const [dx, dy, sign] = [pose.x - x, pose.y - y, flipped ? -1 : 1];
    t.is(pose.flipped, flipped);
    return [
      sign * (dx * cos - dy * sin),
      dx * sin + dy * cos,
      sign * (pose.angle - angle),
      (100 * pose.width) / width,
    ];
  });
  for (const [axis, bound] of [1, 1, 3, 5].entries()) {
    const values = frames.map((frame) => frame[axis]);
    t.true(Math.max(...values) - Math.min(...values) < bound, `axis ${axis}: ${values}`);
  }
  t.true(aligned.summary.explained > 1.5 * (await learn(images, options)).summary.explained);
});

test('one image is its own alignment, and no image is mirrored if none may be', async (t) => {
  const images = scribbles(5, 2);
  t.like((await learn([images[0]], { ...quick, align: true })).run.poses, [
    { x: 20, y: 16, width: 40, angle: 0 },
  ]);
  const { poses } = (await learn(images, { ...quick, align: true, flip: false, angles: [0, 0] })).run;
  t.deepEqual(
    poses.map(({ flipped, angle }) => [flipped, Math.abs(angle)]),
    [
      [false, 0],
      [false, 0],
    ],
  );
});

test('boxes give exact crops, from a table as people save it', async (t) => {
  const path = await scratch(t);
  const ramp = (name) => ({
    name: path(name),
    width: 10,
    height: 8,
    data: new Float32Array(80).map((_, i) => i),
  });
  const images = ['a/café.png', 'a/same.png', 'b/same.png'].map(ramp);
  const read = async (text) => {
    await writeFile(path('boxes.csv'), text);
    const crops = await readBoxes(path('boxes.csv'), images);
    return Promise.all(crops.map(async (crop) => [...(await crop.load())]));
  };
  const expected = [
    [12, 13, 14, 22, 23, 24],
    [69, 69, 79, 79],
  ];
  t.deepEqual(await read('file,left,top,width,height\ncafé.png,2,1,3,2\nb/same.png,9,6,2,2\n'), expected);
  t.deepEqual(
    await read('\uFEFFBoxes\r\nW;H;X;Y;Image\r\n3;2;2,2;1;C:\\x\\cafe\u0301.png\r\n2;2;9;6;b\\same.png\r\n'),
    expected,
  );
  for (const [row, message] of [
    ['lost.png,0,0,4,4', /line 2.*'lost.png' is not among the images/],
    ['same.png,0,0,4,4', /2 images are named 'same.png'/],
    ['café.png,0,0,0,4', /column 'width'.*at least 2/],
    ['café.png,0,7,4,4', /column 'top'.*outside .* 10x8/],
  ]) {
    await t.throwsAsync(read(`file,left,top,width,height\n${row}`), { message });
  }
});

test('local contrast evens out an unevenly lit texture', async (t) => {
  const lit = seeded(1)
    .floats(96 * 40)
    .map((value, i) => value * (i % 96 < 48 ? 1 : 10));
  const energy = (image, left) =>
    image.reduce((total, value, i) => total + (i % 96 >= left && i % 96 < left + 24 ? value ** 2 : 0), 0);
  const even = await evenContrast(lit, { width: 96, height: 40 });
  close(t, [energy(even, 0)], [energy(even, 72)], 0.3);
  t.deepEqual(await evenContrast(blank(20, 20).data, { width: 20, height: 20 }), blank(20, 20).data);
});

test('with local contrast, wavelets go to the dim side too', async (t) => {
  const wide = { width: 96, height: 32 };
  const images = scribbles(6, 3, { ...wide, strokes: 16 }).map((image) => ({
    ...image,
    data: image.data.map((level, i) => (level - 60) * 10 ** ((i % 96) / 64)),
  }));
  const dim = async (localContrast) => {
    const { wavelets } = await learn(images, {
      ...quick,
      size: wide,
      dog: [],
      wavelets: 30,
      localContrast,
      published: true,
    });
    return wavelets.filter(({ x }) => x < 48).length;
  };
  t.is(await dim(false), 0);
  t.true((await dim(true)) >= 8);
});
