// Brings an image to the frame of the good ones, and maps where it departs from them.
import { addTo, dot, rows, scale } from '../../../core/arrays.js';
import { breathe } from '../../../core/tasks.js';
import { gaussianBlur } from '../../blur.js';
import { planesOf, type ImageSource, type Raster, type Size } from '../../image.js';
import type { Backend } from '../../kernels/backend.js';
import { resize } from '../../kernels/resize.js';
import type { Cells, Maps } from '../../kernels/types.js';
import type { Warps } from '../../morph/correspond.js';
import { bend, unwarp } from '../../morph/deform.js';
import { warpsTo } from '../../morph/morph.js';
import type { Extractor } from '../extractor.js';
import { crop, turn, turnBy } from '../warp.js';
import { EXPOSURE, measure } from './cells.js';
import { distancesOf, type Gaussians } from './gaussians.js';
import { boxOf, Poser, UNMOVED, type Placement } from './pose.js';

/** What `learn` keeps for `check`. */
export interface Checks {
  frame: Size;
  colour: boolean;
  /** The thumbnail that images are posed to. A surface with no layout has none. */
  poseTemplate?: Raster;
  /** The maps that they are then warped to, if the good ones differed in shape. */
  warpTemplate?: Float32Array;
  /** For each level. */
  gaussians: Gaussians[];
  /** The anomalies of good images that were left out, in rising order. */
  anomalies: Float32Array;
}

/** The side of a block of cells that share a covariance, in the frame's pixels. */
export const BLOCK = 16;
export const blocksOf = ({ width, height }: Size): Cells => ({
  rows: height / BLOCK,
  columns: width / BLOCK,
});

/** An image is first reduced if it has more than so many times the frame's area. */
const MOST_AREA = 4;
/** Of the distances, in each level's cells. */
const MAP_BLUR = 1;
/** The deviation, in cells, over which a cell's features feel their surroundings. */
const FILTER_REACH = 2;
/** What each level adds to the map. */
const LEVEL_WEIGHTS = [0.75, 0.25];
/**
 * A wide, faint defect shows in the mean over many cells, which varies less and so is raised by a gain. No cell
 * gives more than `most` to that, or a sharp defect would smear. The blur is in cells.
 */
const WIDE = { blur: 6, gain: 1.45, most: 3 };

/** The grey plane, and then any two of chroma, at a standard exposure. */
export async function exposed(
  image: ImageSource,
  index: number,
  frame: Size,
  colour: boolean,
): Promise<Raster[]> {
  const { data, chroma } = await planesOf(image, index);
  const zoom = Math.min(1, Math.sqrt((MOST_AREA * frame.width * frame.height) / data.length));
  const size = { width: Math.ceil(zoom * image.width), height: Math.ceil(zoom * image.height) };
  const planes = colour && chroma ? [data, ...rows(chroma, data.length)] : [data];
  const resized = await Promise.all(planes.map((plane) => resize(plane, image, size)));
  const gain = EXPOSURE / (Math.sqrt(dot(resized[0], resized[0]) / resized[0].length) || 1);
  return resized.map((plane) => ({ ...size, data: scale(plane.slice(), gain) }));
}

/** The planes in the frame. A grey image gets no colour where some is wanted. */
export async function framed(
  backend: Backend,
  planes: readonly Raster[],
  placement: Placement,
  { frame, colour }: Pick<Checks, 'frame' | 'colour'>,
): Promise<Float32Array> {
  const all = new Float32Array((colour ? 3 : 1) * frame.width * frame.height);
  const outs = rows(all, frame.width * frame.height);
  await Promise.all(
    planes.map((plane, i) => crop(backend, plane, [boxOf(placement, plane)], frame, frame, outs[i])),
  );
  return all;
}

export function warpOf(
  backend: Backend,
  planes: Float32Array,
  frame: Size,
  template: Float32Array,
): Promise<Warps> {
  return warpsTo(backend, planes.subarray(0, frame.width * frame.height), template, {
    size: frame,
    views: 1,
  });
}

/** How an image was brought to the frame. */
export interface Fitted {
  placement: Placement;
  warp?: Warps;
  /** For each level. */
  cells: Maps[];
}

/** A point of the frame, in shares of its sides, as a point of an image. */
export function pointOf(
  placement: Placement,
  image: Size,
  right: number,
  down: number,
): [x: number, y: number] {
  const box = boxOf(placement, image);
  const [x, y] = turn(box, (right - 0.5) * image.width, (down - 0.5) * image.height);
  return [box.x + x, box.y + y];
}

/** For each cell: 1, but falling to 0 where its filters reach a part of the frame that the image does not show. */
async function trustOf(
  backend: Backend,
  placement: Placement,
  frame: Size,
  { rows: down, columns }: Cells,
): Promise<Float32Array> {
  const data = new Float32Array(down * columns).map((_, i) => {
    const [x, y] = pointOf(
      placement,
      frame,
      ((i % columns) + 0.5) / columns,
      (Math.floor(i / columns) + 0.5) / down,
    );
    return Number(x >= 0 && y >= 0 && x <= frame.width && y <= frame.height);
  });
  if (!data.includes(0)) return data;
  const near = await gaussianBlur(backend, { rows: down, columns, channels: 1, data }, FILTER_REACH);
  return near.data.map((seen) => Math.max(0, 2 * seen - 1) ** 4);
}

/** The anomaly of each of the first level's cells, posed but not warped. What the image does not show has none. */
export async function anomalyMap(
  backend: Backend,
  frame: Size,
  gaussians: readonly Gaussians[],
  { cells, placement, warp }: Fitted,
): Promise<Raster> {
  const size = { width: cells[0].columns, height: cells[0].rows };
  const trust = await trustOf(backend, placement, frame, cells[0]);
  let data: Float32Array = new Float32Array(trust.length);
  for (const [level, own] of cells.entries()) {
    await breathe();
    const distances = distancesOf(gaussians[level], own);
    const sides = { width: own.columns, height: own.rows };
    const shares = level === 0 ? trust : await trustOf(backend, placement, frame, own);
    const trusted = { ...distances, data: distances.data.map((distance, i) => distance * shares[i]) };
    const smooth = await gaussianBlur(backend, trusted, MAP_BLUR);
    addTo(data, await resize(smooth.data, sides, size), LEVEL_WEIGHTS[level]);
  }
  const faint = { ...cells[0], channels: 1, data: data.map((squared) => Math.min(squared, WIDE.most)) };
  const { data: wide } = await gaussianBlur(backend, faint, WIDE.blur);
  data = data.map((squared, i) => Math.max(squared, WIDE.gain * wide[i]));
  if (warp) data = await bend(backend, data, size, warp, frame);
  return { ...size, data: data.map((squared, i) => (trust[i] > 0 ? Math.sqrt(Math.max(0, squared)) : 0)) };
}

/** A map in the image's own pixels. */
export async function inImage(
  backend: Backend,
  map: Raster,
  placement: Placement,
  image: Size,
): Promise<Float32Array> {
  const back = (right: number, down: number): number[] => {
    const [x, y] = turnBy(-placement.angle, right, down);
    return [(x * map.width) / image.width, (y * map.height) / image.height];
  };
  const [x, y] = back(-placement.right * image.width, -placement.down * image.height);
  const view = Float64Array.of(map.width / 2 + x, map.height / 2 + y, ...back(1, 0), ...back(0, 1));
  const data = new Float32Array(image.width * image.height);
  await backend.warp(map, view, { width: image.width, height: image.height, data });
  return data;
}

export class Checker {
  private constructor(
    private readonly extractor: Extractor,
    private readonly checks: Checks,
    private readonly poser?: Poser,
  ) {}

  /** The extractor gives plain amplitudes. */
  static async of(extractor: Extractor, checks: Checks): Promise<Checker> {
    return new Checker(
      extractor,
      checks,
      checks.poseTemplate && (await Poser.of(extractor.backend, checks.poseTemplate)),
    );
  }

  async check(image: ImageSource, index: number): Promise<{ map: Raster; placement: Placement }> {
    const { backend } = this.extractor;
    const { frame, colour, warpTemplate, gaussians } = this.checks;
    const planes = await exposed(image, index, frame, colour);
    const placement = (await this.poser?.place(planes[0])) ?? UNMOVED;
    const posed = await framed(backend, planes, placement, this.checks);
    const warp = warpTemplate && (await warpOf(backend, posed, frame, warpTemplate));
    const cells = await measure(
      this.extractor,
      warp ? await unwarp(backend, posed, frame, warp) : posed,
      frame,
    );
    return { map: await anomalyMap(backend, frame, gaussians, { placement, warp, cells }), placement };
  }
}
