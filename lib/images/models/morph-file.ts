// How a model stores its morphable template.
import type { Archive } from '../../files/archive.js';
import type { NdArray } from '../../files/npy.js';
import type { Size } from '../image.js';
import { MAP_CHANNELS } from '../kernels/morph.js';
import type { Components } from '../morph/components.js';
import { gridFor } from '../morph/correspond.js';
import { cellsFor } from '../morph/maps.js';
import { MOST_COMPONENTS, MOST_EXAMPLES, type Morph } from '../morph/morph.js';
import { cellsOf, CHANNELS, workingSize } from '../recognition/features.js';
import type { Settings } from './settings.js';

function shapesFor(size: Size): Record<'template' | 'shape' | 'appearance', number[]> {
  const cells = cellsFor(size);
  const grid = gridFor(size);
  return {
    template: [cells.rows, cells.columns, MAP_CHANNELS],
    shape: [grid.rows, grid.columns, 2],
    appearance: [size.height, size.width],
  };
}

export function morphEntries(morph: Morph, { size, colour }: Settings): Record<string, NdArray> {
  const shapes = shapesFor(size);
  const examples = morph.flips.length;
  const entriesOf = (
    name: string,
    { rank, loadings, scores }: Components,
    each: number[],
  ): Record<string, NdArray> => ({
    [name]: { data: loadings, shape: [rank + 1, ...each] },
    [`${name}Scores`]: { data: scores, shape: [examples, rank] },
  });
  return {
    frameProfile: {
      data: morph.features.data,
      shape: [morph.features.rows, morph.features.columns, CHANNELS],
    },
    template: { data: morph.template, shape: shapes.template },
    ...entriesOf('shape', morph.shape, shapes.shape),
    ...(morph.appearance &&
      entriesOf('appearance', morph.appearance, [colour ? 3 : 1, ...shapes.appearance])),
    flips: { data: morph.flips, shape: [examples] },
    exposures: { data: morph.exposures, shape: [examples, 2] },
  };
}

export function readMorph(
  archive: Archive,
  { size, sourceSize, colour }: Settings,
  withAppearance: boolean,
): Morph {
  const shapes = shapesFor(size);
  const cells = cellsOf(workingSize(sourceSize));
  const flips = archive.integers('flips', [-1]);
  if (flips.length > MOST_EXAMPLES || flips.some((flip) => flip !== 0 && flip !== 1))
    throw archive.damaged('flips is not valid');
  const read = (name: string, each: number[]): Components => {
    const loadings = archive.floats(name, [-1, ...each]);
    const rank = loadings.length / each.reduce((a, b) => a * b) - 1;
    if (rank > MOST_COMPONENTS) throw archive.damaged(`${name} has too many components`);
    return { rank, loadings, scores: archive.floats(`${name}Scores`, [flips.length, rank]) };
  };
  return {
    features: {
      ...cells,
      channels: CHANNELS,
      data: archive.floats('frameProfile', [cells.rows, cells.columns, CHANNELS]),
    },
    template: archive.floats('template', shapes.template),
    shape: read('shape', shapes.shape),
    appearance: withAppearance ? read('appearance', [colour ? 3 : 1, ...shapes.appearance]) : undefined,
    flips: Int32Array.from(flips),
    exposures: archive.floats('exposures', [flips.length, 2]),
  };
}
