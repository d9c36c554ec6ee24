// From a map of anomalies to a pass or a fail, and the regions that are to blame.
import { extent, mean } from '../../../core/arrays.js';
import type { Raster, Size } from '../../image.js';
import { pointOf } from './checker.js';
import type { Placement } from './pose.js';

/** An anomaly of about 1.2 is usual anywhere in a good image, so copies of one image do not set the bar lower than this. */
const LEAST_THRESHOLD = 1.2;
/** The mean excess of the tail is taken to be at least this share of the highest good anomaly. */
const LEAST_TAIL = 0.03;
/** A tail that is judged from n images is lengthened by this over n, or chance would fail too many. */
const DOUBT = 4;

/**
 * The anomaly that a share of new good images exceed. A new one is as likely to fall in any of the gaps between n
 * others, so the i-th lowest is exceeded by a share 1 - i / (n + 1). Beyond the highest, the tail is exponential.
 */
export function thresholdFor(anomalies: Float32Array, falseAlarms: number): number {
  const count = anomalies.length;
  const rank = Math.max(0, (1 - falseAlarms) * (count + 1) - 1);
  const below = Math.floor(rank);
  if (below < count - 1)
    return Math.max(
      LEAST_THRESHOLD,
      anomalies[below] + (rank - below) * (anomalies[below + 1] - anomalies[below]),
    );
  const highest = anomalies[count - 1];
  const middle = (count - 1) >> 1;
  const tail = Math.max(
    mean(anomalies.subarray(Math.min(middle + 1, count - 1))) - anomalies[middle],
    LEAST_TAIL * highest,
  );
  return Math.max(
    LEAST_THRESHOLD,
    highest - (1 + DOUBT / count) * tail * Math.log(falseAlarms * (count + 1)),
  );
}

/** An upright box in an image's pixels. */
export interface Region extends Size {
  /** The centre. */
  x: number;
  y: number;
  /** The highest within it. */
  anomaly: number;
}

/** A strong defect raises the cells all round it. Within so many cells, only those with this share of its peak are its own. */
const HALO = { reach: 8, share: 0.65 };

/** The cells within some reach of one, each way. */
function around({ width, height }: Size, cell: number, reach: number): number[] {
  const row = Math.floor(cell / width);
  const column = cell % width;
  const cells: number[] = [];
  for (let y = Math.max(0, row - reach); y <= Math.min(height - 1, row + reach); y++) {
    for (let x = Math.max(0, column - reach); x <= Math.min(width - 1, column + reach); x++)
      cells.push(y * width + x);
  }
  return cells;
}

/** The sets of cells above the threshold that touch, at a side or a corner. */
function patchesOf(map: Raster, threshold: number): number[][] {
  const isHalo = (cell: number): boolean =>
    around(map, cell, HALO.reach).some((other) => HALO.share * map.data[other] > map.data[cell]);
  const left = Uint8Array.from(map.data, (anomaly, cell) => Number(anomaly > threshold && !isHalo(cell)));
  const patches: number[][] = [];
  for (let start = left.indexOf(1); start >= 0; start = left.indexOf(1, start)) {
    const patch = [start];
    left[start] = 0;
    for (const cell of patch) {
      for (const other of around(map, cell, 1)) {
        if (left[other]) patch.push(other);
        left[other] = 0;
      }
    }
    patches.push(patch);
  }
  return patches;
}

/** Worst first. */
export function regionsOf(map: Raster, threshold: number, placement: Placement, image: Size): Region[] {
  const regions = patchesOf(map, threshold).map((patch) => {
    const points = patch.map((cell) =>
      pointOf(
        placement,
        image,
        ((cell % map.width) + 0.5) / map.width,
        (Math.floor(cell / map.width) + 0.5) / map.height,
      ),
    );
    const along = (axis: number, pixels: number, cells: number): [centre: number, length: number] => {
      const [least, most] = extent(points.map((point) => point[axis]));
      const first = Math.max(0, least - pixels / cells / 2);
      const end = Math.min(pixels, most + pixels / cells / 2);
      return [(first + end) / 2, end - first];
    };
    const [x, width] = along(0, image.width, map.width);
    const [y, height] = along(1, image.height, map.height);
    return { x, y, width, height, anomaly: extent(patch.map((cell) => map.data[cell]))[1] };
  });
  return regions.sort((a, b) => b.anomaly - a.anomaly);
}
