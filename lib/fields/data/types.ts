// The data that probabilistic PCA takes.

export interface Grid {
  /** The centres of the columns and of the rows, rising or falling. */
  x: ArrayLike<number>;
  y: ArrayLike<number>;
  /** Whether x and y are degrees of longitude and latitude. */
  geographic?: boolean;
}

/** What is known of a variable's values. */
export interface Quantity {
  name?: string;
  units?: string;
  /** As CF names it. It tells amounts, fractions and directions. */
  standardName?: string;
  /** The least and the greatest value that is possible. Either may be infinite. */
  validRange?: readonly [number, number];
}

/** One variable on a grid, over time. */
export interface Field extends Quantity {
  grid: Grid;
  /** Steps x rows x columns, with NaN in the gaps. */
  data: Float32Array | Float64Array;
  /** Rising. Default: 0, 1, 2 and so on. */
  times?: ArrayLike<number>;
  /** Steps x 2: where each step begins and ends, in the units of `times`. */
  timeBounds?: ArrayLike<number>;
  /** As CF writes them, such as `days since 1970-01-01`. */
  timeUnits?: string;
  calendar?: string;
  /** Each value's own standard error, laid out as `data`. */
  errors?: Float32Array | Float64Array;
  /** Rows x columns: not zero for the cells to model. Default: those that were ever observed. */
  mask?: ArrayLike<number>;
  /** Other fields that are known in the gaps too: rows x columns, or laid out as `data`. */
  covariates?: Record<string, Float32Array | Float64Array>;
}

/** Times are days since 1970-01-01, or in the field's own units if it has no `timeUnits`. */
export interface Places {
  times: ArrayLike<number>;
  /** Whether the days are counted in the field's calendar, such as `noleap`, and not in the usual one. */
  inFieldCalendar?: boolean;
  lat: ArrayLike<number>;
  lon: ArrayLike<number>;
  /** Such as elevation: a value for each row. */
  covariates?: Record<string, ArrayLike<number>>;
}

/** Measurements between the cells. Each reads the first variable by bilinear interpolation. */
export interface Points extends Places, Quantity {
  values: ArrayLike<number>;
  errors?: ArrayLike<number>;
}

/** One row of your own operator: a measured sum of weights times cells. */
export interface LinearObservation {
  time: number;
  /** Row x columns + column, counting on through the variables. */
  cells: ArrayLike<number>;
  weights: ArrayLike<number>;
  value: number;
  error?: number;
}

/** Observations of several kinds. The fields share one grid and one list of times. */
export interface Dataset {
  fields?: readonly Field[];
  points?: Points;
  linear?: readonly LinearObservation[];
  /** Needed without fields, unless one is to be laid over the points. */
  grid?: Grid;
}

/** A row for each step, with NaN in the gaps. */
export type Rows = readonly ArrayLike<number>[];

export type PpcaData = Field | readonly Field[] | Points | Rows | Dataset;
