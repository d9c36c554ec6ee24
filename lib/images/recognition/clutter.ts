// Made-up clutter, which templates are weighed and scaled against: the dead-leaves model, in which shapes of all
// sizes hide one another. It has the edges, corners and spectrum of photographs.
import { joined } from '../../core/arrays.js';
import { Draws } from '../../core/draws.js';
import { inSlices } from '../../core/tasks.js';
import { standardize } from '../frame/stack.js';
import type { Backend } from '../kernels/backend.js';
import type { Maps } from '../kernels/types.js';
import { Background } from './background.js';
import { evenOrientations, halved } from './coarse.js';
import { Extractor } from './extractor.js';

const SIDE = 256;
const LEAVES = 1500;
/** The least radius. Larger leaves are rarer, so that each octave covers the same area. */
const SMALLEST = 7;
/** The greatest ratio of a leaf's axes. */
const LONG = 60;
/** Photographs favour upright and level edges. */
const UPRIGHT = 0.4;
/** What is added to the covariance, as chosen on scenes made from training images. */
const FINE = { ridge: 0.03, level: 5 };
const COARSE = { ridge: 0.1, level: 5 };

function dropLeaf(data: Float32Array, { uniform }: Draws): void {
  const radius = Math.min(SMALLEST / Math.sqrt(uniform()), SIDE / 4);
  const stretch = Math.sqrt(LONG ** uniform());
  const angle = Math.PI * (uniform() < UPRIGHT ? Math.round(uniform()) / 2 : uniform());
  const cos = Math.cos(angle);
  const sin = Math.sin(angle);
  const cx = SIDE * uniform();
  const cy = SIDE * uniform();
  const grey = uniform();
  const round = uniform() < 0.5;
  const long = radius * stretch;
  const short = radius / stretch;
  const squeeze = stretch ** -2;
  const across = long * Math.abs(cos) + short * sin + 1;
  const down = long * sin + short * Math.abs(cos) + 1;
  const left = Math.max(0, Math.ceil(cx - across));
  const right = Math.min(SIDE, Math.ceil(cx + across));
  for (let y = Math.max(0, Math.ceil(cy - down)); y < Math.min(SIDE, cy + down); y++) {
    for (let x = left; x < right; x++) {
      const v = Math.abs((y - cy) * cos - (x - cx) * sin);
      if (v >= short + 0.5) continue;
      const u = Math.abs((x - cx) * cos + (y - cy) * sin);
      const depth = round
        ? short - Math.sqrt(u * u * squeeze * squeeze + v * v)
        : Math.min(long - u, short - v);
      if (depth > -0.5) data[y * SIDE + x] += Math.min(1, depth + 0.5) * (grey - data[y * SIDE + x]);
    }
  }
}

async function deadLeaves(draws: Draws): Promise<Float32Array> {
  const data = new Float32Array(SIDE * SIDE);
  await inSlices(
    LEAVES,
    (first, end) => {
      for (let leaf = first; leaf < end; leaf++) dropLeaf(data, draws);
    },
    { cost: 1000 },
  );
  return standardize(data);
}

export interface Clutter {
  maps: Maps;
  background: Background;
  /** The same for the coarse stage of a search. It is made when it is first asked for. */
  coarse(): Promise<Omit<Clutter, 'coarse'>>;
}

const made = new WeakMap<Backend, Promise<Clutter>>();

/** The same for every pattern and seed, and made once. */
export function clutterOn({ host }: Backend): Promise<Clutter> {
  const make = async (): Promise<Clutter> => {
    const extractor = await Extractor.on(host);
    const draws = new Draws();
    const maps = await extractor.ofStack(joined([await deadLeaves(draws), await deadLeaves(draws)]), {
      width: SIDE,
      height: SIDE,
    });
    const background = await Background.of(host, maps, draws, FINE);
    const makeCoarse = async (): ReturnType<Clutter['coarse']> => {
      const half = evenOrientations(await halved(maps));
      return { maps: half, background: await Background.of(host, half, draws, COARSE) };
    };
    let coarse: ReturnType<Clutter['coarse']> | undefined;
    return { maps, background, coarse: () => (coarse ??= makeCoarse()) };
  };
  const clutter = made.get(host) ?? make();
  made.set(host, clutter);
  return clutter;
}
