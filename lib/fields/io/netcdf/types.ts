// A field as it comes from a file. This folder applies the CF conventions to whatever ../formats opens.
import type { Field } from '../../data/types.js';
import type { Floats } from '../formats/blocks.js';
import type { Attributes, Stored } from '../formats/types.js';

/** The names of the dimensions that play each part. */
export interface Roles {
  time: string;
  y: string;
  x: string;
  level?: string;
}

/** What a filled file keeps of its input. */
export interface Metadata {
  dimensions: string[];
  roles: Roles;
  attributes: Attributes;
  globals: Attributes;
  /** Coordinates, their bounds and the grid mapping. */
  companions: Stored[];
}

/** What a file says of the quantity that a variable holds. */
export interface Quantity {
  units?: string;
  standardName?: string;
  /** The least and the greatest valid value, in `units`. An open end is infinite. */
  validRange?: [low: number, high: number];
}

export interface NetcdfField extends Field {
  name: string;
  times: Float64Array;
  standardName?: Quantity['standardName'];
  validRange?: Quantity['validRange'];
  /** Steps x 2: when each step begins and ends, in the units of `times`. */
  timeBounds?: Float64Array;
  /** The level that was read, of a variable that has several. */
  level?: number;
  /** Each is rows x columns, or steps x rows x columns if it changes. */
  covariates?: Record<string, Floats>;
  metadata: Metadata;
}
