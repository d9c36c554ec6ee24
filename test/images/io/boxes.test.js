import { writeFile } from 'node:fs/promises';
import test from 'ava';
import { readBoxes } from 'sparse-frame';
import { counting } from '../../support/fields.js';
import { scratch } from '../../support/images.js';
import { close } from '../../support/numbers.js';

const data = Float32Array.from(counting(200));
const image = { name: 'a.png', width: 20, height: 10, data, chroma: Float32Array.from(counting(400, 1000)) };
const expected = [42, 43, 44, 45, 62, 63, 64, 65];

async function cropOf(t, table) {
  const path = (await scratch(t))('boxes.csv');
  await writeFile(path, table);
  return (await readBoxes(path, [image]))[0];
}

for (const [name, table] of Object.entries({
  'a corner and a size': 'file,left,top,width,height\na.png,2,2,4,2',
  'x and y with nothing else': 'file,x,y,w,h\na.png,2,2,4,2',
  corners: 'file,xmin,ymin,xmax,ymax\na.png,2,2,6,4',
  'corners from 0': 'file,x0,y0,x1,y1\na.png,2,2,6,4',
  'corners from 1': 'file,x1,y1,x2,y2\na.png,2,2,6,4',
  "corners beside the image's size":
    'filename,width,height,class,xmin,ymin,xmax,ymax\na.png,20,10,house,2,2,6,4',
  "detect's columns": 'file,x,y,width,height,angle,flipped,score\na.png,4,3,4,2,0,false,75',
  'centres as shares of the image': 'image,x_center,y_center,width,height\na.png,0.2,0.3,0.2,0.2',
})) {
  test(`a box is read from ${name}`, async (t) =>
    t.deepEqual([...(await (await cropOf(t, table)).load())], expected));
}

test('a crop keeps its colour', async (t) => {
  const { chroma } = await (await cropOf(t, 'file,left,top,width,height\na.png,2,2,4,2')).loadPlanes();
  t.deepEqual(
    [...chroma],
    [1000, 1200].flatMap((first) => expected.map((i) => first + i)),
  );
});

test('a box that was mirrored and then turned anticlockwise is undone', async (t) => {
  const crop = (flipped) => cropOf(t, `file,x,y,width,height,angle,flipped\na.png,5,5,2,2,90,${flipped}`);
  // After a quarter turn, the pattern's top left corner is at the bottom left.
  close(t, await (await crop(false)).load(), [104, 84, 105, 85], 1e-6);
  close(t, await (await crop(true)).load(), [84, 104, 85, 105], 1e-6);
});

test('a table that could mean two things is refused, with both', async (t) => {
  await t.throwsAsync(cropOf(t, 'file,x,y,width,height,score\na.png,4,3,4,2,75'), {
    message: /centre.*corner/,
  });
  await t.throwsAsync(cropOf(t, 'file,left,top,width,height,angle\na.png,2,2,4,2,30'), {
    message: /centres or their corners/,
  });
  await t.throwsAsync(cropOf(t, 'file,x,y,width,height,flipped\na.png,4,3,4,2,WAHR'), {
    message: /line 2, column 'flipped': expected true or false/,
  });
  await t.throwsAsync(cropOf(t, 'file,left,top\na.png,2,2'), { message: /no column headed width/ });
});
