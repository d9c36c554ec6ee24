// A model's components, their scores in time and the variance that each explains, as a NetCDF file.
import type { Floats } from '../formats/blocks.js';
import { encodeHdf5 } from '../formats/hdf5-write.js';
import { textOf, type Attributes } from '../formats/types.js';
import { metadataOf, type Frame } from './frames.js';
import { globalsOf, Output, safeName } from './write.js';

export interface Components {
  /** For each variable: rows x columns. */
  means: Floats[];
  /** For each variable: rank x rows x columns. */
  components: Floats[];
  /** Steps x rank. */
  scores: Floats;
  /** Each component's share of the variance. */
  explained: Floats;
  /** Whether the model is of the variables' logarithms. */
  log?: boolean;
}

export function encodeComponents(
  request: Components & { frames: Frame[]; history: string },
): Promise<Uint8Array> {
  const { frames, means, components, scores, explained, log, history } = request;
  const metadata = frames.map(metadataOf);
  const { time } = metadata[0].roles;
  const output = new Output(metadata.flatMap(({ companions }) => companions));
  const rank = explained.length;
  const add = (
    name: string,
    dimensions: string[],
    shape: number[],
    values: Floats,
    attributes: Attributes,
  ): void => {
    output.add({
      name,
      dimensions,
      shape,
      data: new Float32Array(values),
      attributes: { _FillValue: Float32Array.of(NaN), ...attributes },
    });
  };
  // NetCDF has no fixed dimension of length 0, so a model without components writes only its means.
  const component =
    rank > 0 ? output.addCount('component', rank, { long_name: 'component', axis: 'Z' }, 1) : undefined;
  for (const [v, { grid, name: given = 'value' }] of frames.entries()) {
    const { roles, attributes } = metadata[v];
    const { units, coordinates, grid_mapping } = output.tidy(attributes);
    const shared = { units: log ? '1' : units, coordinates, grid_mapping };
    const name = safeName(given);
    const title = `${log ? 'the logarithm of ' : ''}${textOf(attributes, 'long_name') ?? name}`;
    const plane = [roles.y, roles.x];
    const shape = [grid.y.length, grid.x.length];
    add(`${name}_mean`, plane, shape, means[v], { ...shared, long_name: `mean of ${title}` });
    if (component)
      add(`${name}_components`, [component, ...plane], [rank, ...shape], components[v], {
        ...shared,
        long_name: `change in ${title} for a score of 1`,
      });
  }
  if (component) {
    add('scores', [time, component], [frames[0].times.length, rank], scores, {
      long_name: 'score of each component',
      units: '1',
    });
    add('explained_variance', [component], [rank], explained, {
      long_name: 'share of the variance that each component explains',
      units: '1',
    });
  }
  return encodeHdf5(globalsOf(metadata[0], history), output.variables, time);
}
