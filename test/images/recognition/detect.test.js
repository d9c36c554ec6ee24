import test from 'ava';
import sharp from 'sharp';
import { detectWith, drawDetections, learn, loadModel } from 'sparse-frame';
import { blank, clutter, mirrorImage, quick, scribbles } from '../../support/images.js';
import { close } from '../../support/numbers.js';
import { isNear, pasted } from '../../support/scenes.js';
import '../../support/targets.js';

const cpu = { backend: 'cpu', onWarning() {} };
const [unseen, ...seen] = scribbles(1, 7);
const model = await learn(seen, quick);
const other = await learn(scribbles(2, 4, { width: 30, height: 36 }), quick);
const found = async (scene, options, by = model) =>
  (await by.detect([scene], { ...cpu, ...options }))[0].detections;
const numbersOf = (detections) => detections.flatMap(({ x, y, width, score }) => [x, y, width, score]);

for (const pose of [
  { x: 50, y: 40, width: 40 },
  { x: 37.3, y: 45.6, width: 50, angle: 19, flipped: true },
  { x: 61.8, y: 33.2, width: 31, angle: -13 },
  { x: 12, y: 70, width: 40, flipped: true },
]) {
  test(`the pattern is found once, at ${JSON.stringify(pose)}`, async (t) => {
    for (const image of [seen[0], unseen]) {
      const detections = await found(pasted(clutter(1), image, pose));
      t.is(detections.length, 1);
      t.true(isNear(detections[0], pose), JSON.stringify(detections[0]));
      t.is(detections[0].flipped, pose.flipped ?? false);
      close(t, [detections[0].height], [0.8 * detections[0].width], 1e-6);
    }
  });
}

test('centres are found to a fraction of a pixel', async (t) => {
  const single = await learn([unseen], quick);
  for (const x of [50.25, 51.5]) {
    const [box] = await found(pasted(clutter(2), unseen, { x, y: 40.75, width: 40 }), {}, single);
    t.true(Math.hypot(box.x - x, box.y - 40.75) < 0.5, JSON.stringify(box));
  }
});

test('blank, partly flat and unrelated scenes hold nothing, and no score is NaN', async (t) => {
  const half = clutter(3);
  half.data.fill(0, 0, half.data.length / 2);
  for (const scene of [blank(90, 70), half, clutter(4), clutter(5)]) {
    t.deepEqual(await found(scene), []);
    t.true(numbersOf(await found(scene, { threshold: -100, max: 2 })).every(Number.isFinite));
  }
});

test('options widen and narrow the search', async (t) => {
  const pose = { x: 70, y: 60, width: 85, angle: 100 };
  const scene = pasted(clutter(6, 140, 120), unseen, pose);
  t.deepEqual(await found(scene), []);
  t.true(isNear((await found(scene, { objectSize: [70, 100], angles: [60, 120] }))[0], pose));

  const mirrored = pasted(clutter(6), unseen, { x: 50, y: 40, width: 40, flipped: true });
  t.deepEqual(await found(mirrored, { flip: false }), []);
  t.like(await found(mirrored, { objectSize: [41, 41], angles: [0, 0] }), [{ width: 41, angle: 0 }]);
});

test('one example finds others that differ from it, and each result says what the bar was', async (t) => {
  const [example, ...others] = scribbles(1, 3, { jitter: 1.2 });
  const single = await learn([example], quick);
  const poses = [25, 75, 125].map((x) => ({ x, y: 25, width: 40 }));
  const scene = [example, ...others].reduce((so, own, i) => pasted(so, own, poses[i]), {
    ...blank(150, 50),
    data: new Float32Array(7500).fill(60),
  });
  const [{ detections, threshold, bestRejected }] = await single.detect([scene], cpu);
  t.is(detections.length, 3);
  t.true(
    detections[2].score < detections[0].score / 2 &&
      detections[2].score > threshold &&
      threshold > bestRejected,
  );
});

test('parts that cross are both found, unless their boxes may not overlap', async (t) => {
  const poses = [
    { x: 40, y: 36, width: 40, angle: 10 },
    { x: 47, y: 40, width: 40, angle: 125 },
  ];
  const ground = { ...blank(90, 76), data: new Float32Array(90 * 76).fill(60) };
  const [one, two] = poses.map((pose) => pasted(ground, unseen, pose).data);
  const scene = { ...ground, data: one.map((level, i) => Math.max(level, two[i])) };
  const angles = [-180, 180];
  const both = (await found(scene, { angles })).toSorted((a, b) => a.x - b.x);
  t.deepEqual(
    both.map((box, i) => isNear(box, poses[i])),
    [true, true],
  );
  t.is((await found(scene, { angles, overlap: 0.5 })).length, 1);
});

test('what is transparent in an example does not count, in its file either', async (t) => {
  const [beside] = scribbles(4, 1);
  const pair = pasted(
    pasted({ ...blank(80, 32), data: new Float32Array(2560).fill(60) }, unseen, { x: 20, y: 16, width: 40 }),
    beside,
    { x: 60, y: 16, width: 40 },
  );
  const alpha = pair.data.map((_, i) => Number(i % 80 < 36));
  const masked = await loadModel(await (await learn([{ ...pair, alpha }], quick)).toBytes());
  const scoreOf = async (part, x) => {
    const scene = pasted({ ...blank(100, 50), data: new Float32Array(5000).fill(60) }, part, {
      x,
      y: 25,
      width: 40,
    });
    return (await found(scene, { threshold: 0, objectSize: [80, 80], flip: false }, masked))[0].score;
  };
  t.true((await scoreOf(unseen, 30)) > 3 * (await scoreOf(beside, 70)));
});

test('a near miss, and a match at the edge of the search, are each told once', async (t) => {
  const scene = pasted(clutter(1), unseen, { x: 50, y: 40, width: 44, angle: 12 });
  const told = async (options) => {
    const warnings = [];
    const results = await model.detect([scene, scene], {
      ...cpu,
      ...options,
      onWarning: (text) => warnings.push(text),
    });
    return { ...results[0], text: warnings.join('\n') };
  };
  const { detections, text } = await told();
  t.is(text, '');
  const short = await told({ threshold: 1.05 * detections[0].score });
  close(t, [short.bestRejected], [detections[0].score], 0.02);
  t.regex(short.text, /^in .* just under the threshold .* 1 more of the images\.$/);
  t.regex((await told({ objectSize: [30, 42] })).text, /^in .* 42 wide, at the edge of the sizes.*$/);
  t.regex((await told({ angles: [-9, 9] })).text, /^in .* 9°, at the edge of the angles.*$/);
});

test('a glint does not flatten the rest of a scene', async (t) => {
  const scene = pasted(clutter(1), unseen, { x: 60, y: 50, width: 40 });
  const [box] = await found({ ...scene, data: scene.data.slice().fill(65535, 303, 309) });
  t.true(box.score > 0.8 * (await found(scene))[0].score);
});

test('a large scene goes by tiles, and what lies on their seams is found once', async (t) => {
  // At its own size the pattern is matched at half a pixel, so a seam falls every 320.
  const poses = [30, 320, 400, 641, 700].map((x) => ({ x, y: 30, width: 40 }));
  const scene = poses.reduce((so, pose) => pasted(so, unseen, pose), clutter(7, 730, 60));
  const detections = await found(scene);
  t.deepEqual(
    detections,
    detections.toSorted((a, b) => b.score - a.score),
  );
  t.deepEqual(
    detections.toSorted((a, b) => a.x - b.x).map((box, i) => isNear(box, poses[i])),
    Array(5).fill(true),
  );
  t.deepEqual(await found(scene, { max: 2 }), detections.slice(0, 2));
});

test('a mirrored or paler scene gives the same detection', async (t) => {
  const scene = pasted(clutter(8), unseen, { x: 41, y: 37, width: 44, angle: 8 });
  const [box] = await found(scene);
  close(
    t,
    numbersOf(await found({ ...scene, data: scene.data.map((level) => 100 + level / 50) })),
    numbersOf([box]),
    1e-3,
  );
  const [opposite] = await found(mirrorImage(scene));
  t.true(isNear(opposite, { ...box, x: 100 - box.x, angle: -box.angle }) && opposite.flipped);
});

test('many models in one pass give what each gives alone, whatever the threads', async (t) => {
  const [second] = scribbles(2, 1, { width: 30, height: 36, seed: 9 });
  const scene = pasted(pasted(clutter(9), unseen, { x: 25, y: 25, width: 40 }), second, {
    x: 75,
    y: 50,
    width: 30,
  });
  const [[ones], [twos]] = await detectWith([model, other], [scene], cpu);
  t.deepEqual([ones.detections.length, twos.detections.length], [1, 1]);
  t.deepEqual(ones.detections, await found(scene, { threads: 1 }));
  t.deepEqual(twos.detections, await found(scene, { threads: 3 }, await loadModel(await other.toBytes())));
});

test('a scene smaller than the template is searched, or named', async (t) => {
  const pose = { x: 17, y: 14, width: 40 };
  t.true(isNear((await found(pasted(blank(34, 28), unseen, pose)))[0], pose));
  const warnings = [];
  t.deepEqual(
    await found({ ...blank(9, 1), name: 'speck' }, { onWarning: (text) => warnings.push(text) }),
    [],
  );
  t.regex(warnings.join(), /^speck is 9x1, too small/);
});

test('negatives teach it what to reject, and leave its samples alone', async (t) => {
  // The same scribble without its last three strokes.
  const decoys = scribbles(1, 24, { strokes: 4, seed: 5 }).map((decoy, i) =>
    pasted(clutter(20 + i, 60, 50), decoy, { x: 30, y: 25, width: 40 }),
  );
  const tuned = await loadModel(
    await (await learn(seen, { ...quick, negatives: decoys.slice(8) })).toBytes(),
  );
  const fooled = async (by) =>
    (await by.detect(decoys.slice(0, 8), cpu)).flatMap(({ detections }) => detections).length;
  // The threshold comes from four negatives, so about one new one in five may pass it.
  t.true((await fooled(model)) >= 6 && (await fooled(tuned)) <= 2);
  t.is((await found(pasted(clutter(1), unseen, { x: 50, y: 40, width: 40 }), {}, tuned)).length, 1);
  t.deepEqual(tuned.weights, model.weights);

  const easy = await learn(seen, { ...quick, negatives: [blank(50, 50)] });
  t.true(easy.describe().threshold >= 6);
});

test('the GPU finds what the CPU finds', async (t) => {
  const tiny = await learn(scribbles(3, 2, { width: 12, height: 10, strokes: 3 }), quick);
  const scene = pasted(blank(16, 14), scribbles(3, 1, { width: 12, height: 10, strokes: 3 })[0], {
    x: 8,
    y: 7,
    width: 12,
  });
  const options = { objectSize: [12, 12], angles: [0, 0], max: 1, threshold: 3 };
  const expected = await found(scene, options, tiny);
  t.is(expected.length, 1);
  close(t, numbersOf(await found(scene, { ...options, backend: 'cuda' }, tiny)), numbersOf(expected), 1e-3);
});

test('a drawing has the box in yellow, and the sketch in red inside it', async (t) => {
  const scene = pasted(blank(128, 64), unseen, { x: 90, y: 30, width: 40 });
  const sketched = await learn(seen, {
    ...cpu,
    size: { width: 40, height: 32 },
    scales: [0.5],
    wavelets: 20,
  });
  const png = await drawDetections(scene, [{ model: sketched, detections: await found(scene) }], cpu);
  const { data, info } = await sharp(png).raw().toBuffer({ resolveWithObject: true });
  t.like(info, { width: 512, height: 256, channels: 3 });
  const columns = (has) =>
    [...Array(512 * 256).keys()]
      .filter((i) => has(...data.subarray(3 * i, 3 * i + 3)))
      .map((i) => (i % 512) / 4);
  const [yellow, red] = [columns((r, g, b) => g > b + 80), columns((r, g) => r > g + 80)];
  close(t, [Math.min(...yellow), Math.max(...yellow)], [70, 110], 0.02);
  t.true(red.length > 100 && red.every((x) => x > 68 && x < 112));
});

test('wrong calls are refused by name, and an aborted one stops', async (t) => {
  for (const [options, message] of [
    [{ angles: [10, -10] }, /^angles: .*the lesser first/],
    [{ objectSize: [1, 50] }, /^objectSize: .*under 10 pixels/],
    [{ threshold: NaN }, /^threshold: /],
    [{ max: 0 }, /^max: /],
    [{ overlap: 2 }, /^overlap: /],
  ]) {
    await t.throwsAsync(found(unseen, options), { message });
  }
  await t.throwsAsync(detectWith([{}], [unseen]), { message: /^models: / });
  await t.throwsAsync(learn(seen, { negatives: [] }), { message: /^negatives: / });
  await t.throwsAsync(learn(seen, { angles: [0, 5] }), { message: /^angles: .*Align them/ });
  await t.throwsAsync(found(blank(900, 900), { signal: AbortSignal.timeout(20) }), {
    any: true,
    name: 'TimeoutError',
  });
});
