import { LimitError } from '../../core/errors.js';

/** Input past these is refused before any work starts. docs/gap-filling.md lists them. */
export const fieldLimits = {
  /** Over all variables: those that are modelled. */
  cells: 2 ** 20,
  steps: 2 ** 17,
  /** Variables x steps x rows x columns. */
  values: 2 ** 27,
  variables: 32,
  rank: 255,
  /** The cells that one linear observation may span. */
  span: 2 ** 12,
} as const;

/** An estimate and its error in float32, and a flag. */
export const RESULT_BYTES = 9;

export const TAKE_LESS = 'Take a smaller region or a shorter period';

export function checkCells(cells: number): void {
  if (cells > fieldLimits.cells)
    throw new LimitError(
      `there are ${cells} cells to fill, past the limit of ${fieldLimits.cells}. Take a smaller region or a coarser grid.`,
    );
}

export function checkSteps(steps: number): void {
  if (steps > fieldLimits.steps)
    throw new LimitError(
      `there are ${steps} steps, past the limit of ${fieldLimits.steps}. Take a shorter period or a longer time step.`,
    );
}

export function checkValues(count: number): void {
  if (count > fieldLimits.values)
    throw new LimitError(
      `the fields would hold ${count} values, past the limit of ${fieldLimits.values}. ${TAKE_LESS}.`,
    );
}
