// The columns of a table of boxes, as labelling tools and `detect` write them.
import { describe, InputError } from '../../core/errors.js';
import { headingKey, readTable, type Table } from '../../files/csv.js';
import type { Size } from '../image.js';

const optional = (...names: string[]): { names: string[]; optional: true } => ({ names, optional: true });

const COLUMNS = {
  file: { names: ['file', 'filename', 'image', 'image_name', 'path', 'image_path', 'name'] },
  x: {
    names: [
      'left',
      'xmin',
      'x1',
      'x0',
      'bbox_x',
      'cx',
      'xc',
      'x_center',
      'center_x',
      'x_centre',
      'centre_x',
      'x',
    ],
  },
  y: {
    names: [
      'top',
      'ymin',
      'y1',
      'y0',
      'bbox_y',
      'cy',
      'yc',
      'y_center',
      'center_y',
      'y_centre',
      'centre_y',
      'y',
    ],
  },
  x0: optional('x0'),
  y0: optional('y0'),
  right: optional('right', 'xmax', 'x2'),
  bottom: optional('bottom', 'ymax', 'y2'),
  width: optional('bbox_width', 'box_width', 'w', 'width'),
  height: optional('bbox_height', 'box_height', 'h', 'height'),
  angle: optional('angle'),
  flipped: optional('flipped'),
  score: optional('score', 'confidence'),
};

export type BoxTable = Table<keyof typeof COLUMNS>;

/** Before it is turned anticlockwise by `angle` degrees about its centre, and mirrored if `flipped`. */
export interface Box extends Size {
  left: number;
  top: number;
  angle: number;
  flipped: boolean;
}

function givesCentres(table: BoxTable): boolean {
  const heading = headingKey(table.headings[table.places.x ?? 0]);
  if (heading !== 'x') return /^(c|xc)/.test(heading);
  if (table.has('right')) return false;
  if (table.has('angle') || table.has('flipped')) return true;
  if (!table.has('score')) return false;
  throw new InputError(
    `${table.name}: x and y may be each box's centre, as detect gives them, or its top left corner. Head them cx and cy, or left and top.`,
  );
}

/** The start and the length of each box along one axis. */
function spansOf(
  table: BoxTable,
  axis: 'x' | 'y',
  isCentred: boolean,
): { starts: Float64Array; lengths: Float64Array } {
  const [zeroth, far, side] =
    axis === 'x' ? (['x0', 'right', 'width'] as const) : (['y0', 'bottom', 'height'] as const);
  const between = (starts: Float64Array, ends: Float64Array): ReturnType<typeof spansOf> => ({
    starts,
    lengths: ends.map((end, row) => end - starts[row]),
  });
  const given = table.numbers(axis);
  // Beside x0, x1 is the far corner.
  if (table.has(zeroth) && table.places[zeroth] !== table.places[axis])
    return between(table.numbers(zeroth), given);
  // Beside corners, a width is often the whole image's.
  if (table.has(far) && !isCentred) return between(given, table.numbers(far));
  if (!table.has(side))
    throw new InputError(`${table.name} has no column headed ${side}, or ${far} or ${axis}max.`);
  const lengths = table.numbers(side);
  return { starts: isCentred ? given.map((centre, row) => centre - lengths[row] / 2) : given, lengths };
}

function flipsOf(table: BoxTable): boolean[] {
  return table.texts('flipped').map((text, row) => {
    if (/^(true|yes|[ty1]|1\.0)$/i.test(text)) return true;
    if (/^(false|no|[fn0]|0\.0|)$/i.test(text)) return false;
    throw table.error(row, 'flipped', `expected true or false, but got ${describe(text)}`);
  });
}

/** `boxAt` gives a row's box in whole pixels of its image. */
export async function readBoxTable(
  path: string,
): Promise<{ table: BoxTable; boxAt: (row: number, image: Size) => Box }> {
  const table = await readTable(path, COLUMNS);
  const isCentred = givesCentres(table);
  const across = spansOf(table, 'x', isCentred);
  const down = spansOf(table, 'y', isCentred);
  // No box is a pixel wide, so such numbers are shares of the image, as YOLO has them.
  const areShares = [across, down].every(({ starts, lengths }) =>
    [starts, lengths].every((list) => list.every((value) => value <= 1)),
  );
  const angles = isCentred && table.has('angle') ? table.numbers('angle') : undefined;
  const flips = table.has('flipped') ? flipsOf(table) : undefined;
  const boxAt = (row: number, image: Size): Box => {
    const { width, height } = areShares ? image : { width: 1, height: 1 };
    return {
      left: Math.round(across.starts[row] * width),
      top: Math.round(down.starts[row] * height),
      width: Math.round(across.lengths[row] * width),
      height: Math.round(down.lengths[row] * height),
      angle: angles?.[row] ?? 0,
      flipped: flips?.[row] ?? false,
    };
  };
  if (!angles && table.has('angle') && table.numbers('angle', { blanks: true }).some(Boolean))
    throw new InputError(
      `${path} turns its boxes, about their centres or their corners. Give their centres, as cx and cy.`,
    );
  return { table, boxAt };
}
