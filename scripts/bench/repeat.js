// Makes each kind of call a thousand times, and prints the process's size on the way. It needs --expose-gc.
import { fileURLToPath } from 'node:url';
import { learn, loadModel, readImages } from '../../dist/index.js';

const backend = /** @type {'cpu' | 'cuda'} */ (process.argv[2]);
const images = (await readImages(fileURLToPath(new URL('../../assets/demo.npy', import.meta.url)))).slice(
  0,
  3,
);
const settings = { size: { width: 28, height: 28 }, wavelets: 10, iterations: 2, backend, onWarning() {} };
const model = await learn(images, settings);
const calls = {
  learn: async () => loadModel(await (await learn(images, settings)).toBytes()),
  sample: () => model.sample({ backend }),
  score: () => model.score(images, { backend }),
  detect: () => model.detect(images.slice(0, 1), { backend, angles: [0, 0], objectSize: [28, 28] }),
};

/** @type {Record<string, number[]>} */
const sizes = {};
for (const [name, call] of Object.entries(calls)) {
  sizes[name] = [];
  for (let done = 1; done <= 1000; done++) {
    await call();
    if (done % 400 !== 200) continue;
    globalThis.gc?.();
    sizes[name].push(process.memoryUsage.rss() / 2 ** 20);
  }
}
console.log(JSON.stringify(sizes));
