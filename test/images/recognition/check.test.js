import test from 'ava';
import fc from 'fast-check';
import sharp from 'sharp';
import { drawCheck, learn, loadModel } from 'sparse-frame';
import { argmax, extent, mean } from '../../../dist/core/arrays.js';
import { openCpu } from '../../../dist/images/kernels/open.js';
import { distancesOf, fitGaussians } from '../../../dist/images/recognition/checks/gaussians.js';
import { learnPoser } from '../../../dist/images/recognition/checks/pose.js';
import { thresholdFor } from '../../../dist/images/recognition/checks/verdict.js';
import { blank, quick, scribbles } from '../../support/images.js';
import { close, seeded } from '../../support/numbers.js';
import { pasted } from '../../support/scenes.js';
import '../../support/targets.js';

const cpu = { backend: 'cpu' };
// The tests share it, so they run in order.
const random = seeded(4);
const learned = async (images) =>
  loadModel(await (await learn(images, { ...quick, checks: true })).toBytes());

/** A part of 56x48 pixels on a ground like its own. */
function placed(part, pose) {
  const ground = { ...blank(96, 80), data: random.floats(96 * 80, 2).map((noise) => 60 + noise) };
  return pasted(ground, part, { x: 48, y: 40, width: 56, ...pose });
}

const parts = (count, seed, jitter = 0.1) => scribbles(1, count, { width: 56, height: 48, seed, jitter });
const anyhow = (part) =>
  placed(part, { x: 44 + 8 * random.uniform(), y: 37 + 6 * random.uniform(), angle: 360 * random.uniform() });
const spotted = (image, x, y) => ({
  ...image,
  data: image.data.map((level, i) =>
    Math.hypot((i % image.width) + 0.5 - x, Math.floor(i / image.width) + 0.5 - y) < 4 ? level + 60 : level,
  ),
});
/** Streaks that run downwards, different in each image. */
function brushed() {
  const streaks = random.floats(80, 12);
  return {
    ...blank(80, 64),
    data: random.floats(80 * 64, 3).map((noise, i) => 120 + noise + streaks[i % 80]),
  };
}
const isAt = ({ x, y }, place) => Math.hypot(x - place[0], y - place[1]) < 4;

const model = await learned(parts(12, 1).map(anyhow));

test.serial('a good part passes however it lies, and a spot on it is found where it is', async (t) => {
  const good = parts(8, 50).map(anyhow);
  const results = await model.check(good, cpu);
  t.true(results.filter(({ passed, regions }) => passed && regions.length === 0).length >= 7);
  t.deepEqual(await model.check(good, { ...cpu, threads: 1 }), results);

  for (const image of good.slice(0, 3)) {
    const [{ passed, anomaly, regions, map }] = await model.check([spotted(image, 60, 30)], {
      ...cpu,
      maps: true,
    });
    t.true(!passed && regions[0].anomaly === anomaly && isAt(regions[0], [60, 30]), JSON.stringify(regions));
    const peak = argmax(map.data);
    t.true(isAt({ x: peak % 96, y: Math.floor(peak / 96) }, [60, 30]));
    close(t, [map.data[peak]], [anomaly], 0.1);
  }
});

test.serial('a missing part and another part fail, and exposure and size do not matter', async (t) => {
  const [other] = scribbles(2, 1, { width: 56, height: 48 });
  const black = { ...blank(96, 80), data: new Float32Array(96 * 80) };
  for (const { passed, anomaly } of await model.check([black, blank(9, 1), placed(other)], cpu))
    t.true(!passed && Number.isFinite(anomaly));

  const image = spotted(placed(parts(1, 60)[0]), 60, 30);
  const dim = { ...image, data: image.data.map((level) => level / 255) };
  const large = pasted({ ...blank(192, 160), data: new Float32Array(192 * 160).fill(60) }, image, {
    x: 96,
    y: 80,
    width: 192,
  });
  const [own, dimmed, enlarged] = await model.check([image, dim, large], { ...cpu, maps: true });
  close(t, dimmed.map.data, own.map.data, 1e-2);
  t.like(enlarged.map, { width: 192, height: 160 });
  t.true(isAt(enlarged.regions[0], [120, 60]));
});

test.serial('a surface with no layout is not posed, and shows its scratch', async (t) => {
  const surface = await learned(Array.from({ length: 10 }, brushed));
  t.is(surface.pattern.checks.poseTemplate, undefined);
  const scratched = brushed();
  for (let x = 10; x < 30; x++) scratched.data[40 * 80 + x] -= 40;
  const [bad, ...good] = await surface.check([scratched, ...Array.from({ length: 6 }, brushed)], cpu);
  t.true(!bad.passed && isAt(bad.regions[0], [20, 40.5]));
  t.true(good.filter(({ passed }) => passed).length >= 5);
});

test.serial('parts that bend are warped, and a stain shows by its colour alone', async (t) => {
  const bent = (part) => {
    const [across, down] = [3 * random.normal(), 3 * random.normal()];
    const image = placed(part);
    const data = image.data.map((_, i) => {
      const x = (i % 96) + Math.round(across * Math.sin(Math.floor(i / 96) / 14));
      const y = Math.floor(i / 96) + Math.round(down * Math.sin((i % 96) / 14));
      return image.data[Math.min(Math.max(y, 0), 79) * 96 + Math.min(Math.max(x, 0), 95)];
    });
    return { ...image, data, chroma: random.floats(2 * 96 * 80, 1) };
  };
  const flexible = await learned(parts(10, 1).map(bent));
  t.truthy(flexible.pattern.checks.warpTemplate);
  const image = bent(parts(1, 70)[0]);
  const stain = spotted({ ...image, data: image.chroma }, 40, 44).data;
  const [good, stained] = await flexible.check([image, { ...image, chroma: stain }], cpu);
  t.true(
    good.passed && !stained.passed && isAt(stained.regions[0], [40, 44]),
    JSON.stringify([good, stained]),
  );
});

test.serial('planted shifts and turns are recovered', async (t) => {
  const [part] = parts(1, 1);
  const upright = placed(part);
  const { poser } = await learnPoser(await openCpu(), [upright, upright], { width: 72, height: 60 });
  for (const pose of [
    { x: 55.3, y: 35.6, angle: 7 },
    { x: 42, y: 44.2, angle: -131 },
  ]) {
    const { right, down, angle } = await poser.place(placed(part, pose));
    t.true(
      Math.hypot(48 + 96 * right - pose.x, 40 + 80 * down - pose.y) < 0.2 &&
        Math.abs(angle - pose.angle) < 0.5,
    );
  }
});

test.serial("distances from correlated Gaussian cells are chi-square's", async (t) => {
  const draw = () => {
    const data = random.floats(16 * 16 * 3);
    for (let i = 0; i < data.length; i += 3) data[i + 1] = 2 * data[i + 1] + data[i] + (i % 7);
    return { rows: 16, columns: 16, channels: 3, data };
  };
  const gaussians = await fitGaussians(
    await openCpu(),
    Array.from({ length: 200 }, draw),
    { rows: 4, columns: 4 },
    false,
  );
  const distances = Array.from({ length: 20 }, () => [...distancesOf(gaussians, draw()).data]).flat();
  // Over its 3 degrees of freedom, it has mean 1 and mean square 5/3. The ridge takes a few percent off.
  close(t, [mean(distances), mean(distances.map((distance) => distance ** 2))], [1, 5 / 3], 0.1);
});

test.serial('the threshold fails about the share of good images that is asked for', (t) => {
  const draw = () => 2 - Math.log(random.uniform());
  for (const share of [0.01, 0.05, 0.3]) {
    const thresholds = Array.from({ length: 400 }, () =>
      thresholdFor(Float32Array.from({ length: 30 }, draw).sort(), share),
    );
    close(t, [mean(thresholds.map((threshold) => Math.exp(2 - threshold)))], [share], 0.3);
  }
  const shares = fc.double({ min: 1e-9, max: 1, noNaN: true });
  const anomalies = fc.float32Array({ min: 0, max: 50, noNaN: true, minLength: 1 });
  fc.assert(
    fc.property(anomalies, shares, shares, (some, a, b) => {
      const [least, most] = extent([a, b]);
      return thresholdFor(some.sort(), least) >= thresholdFor(some, most) - 1e-9;
    }),
    { seed: 1 },
  );
});

test.serial('copies of one image pass that image, and wrong calls are refused by name', async (t) => {
  const image = placed(parts(1, 1)[0]);
  const copies = await learned([image, image]);
  t.like(await copies.check([image, spotted(image, 60, 30)], cpu), [{ passed: true }, { passed: false }]);

  await t.throwsAsync(learn([image], { checks: true }), { message: /^checks: .*at least two/ });
  await t.throwsAsync(learn([image, image], { checkSize: 64 }), { message: /^checkSize: / });
  await t.throwsAsync(model.check([image], { falseAlarms: 0 }), { message: /^falseAlarms: / });
  for (const name of ['sparse', 'classifier'])
    await t.throwsAsync((await loadModel(`test/fixtures/${name}-v1.npz`)).check([image]), {
      message: /^check needs .* checks option/,
    });
});

test.serial('the GPU checks as the CPU does, and a drawing is red at the defect alone', async (t) => {
  const image = spotted(placed(parts(1, 60)[0]), 60, 30);
  const [[expected], [actual]] = await Promise.all(
    ['cpu', 'cuda'].map((backend) => model.check([image], { backend, maps: true })),
  );
  close(t, actual.map.data, expected.map.data, 1e-2);

  const { data, info } = await sharp(await drawCheck(image, expected))
    .raw()
    .toBuffer({ resolveWithObject: true });
  const zoom = info.width / 96;
  const redness = (x, y) => data[3 * zoom * (y * info.width + x)] - data[3 * zoom * (y * info.width + x) + 1];
  // A good place may be faintly yellow.
  t.true(redness(60, 30) > 100 && redness(10, 70) < 20, `${redness(60, 30)}, ${redness(10, 70)}`);
});
