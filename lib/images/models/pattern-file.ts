// How a model stores what it keeps for recognition.
import type { Archive } from '../../files/archive.js';
import type { NdArray } from '../../files/npy.js';
import type { Size } from '../image.js';
import { checksEntries, readChecks } from '../recognition/checks/file.js';
import { cellsOf, CHANNELS, workingSize } from '../recognition/features.js';
import type { Pattern } from '../recognition/pattern.js';

function detectionEntries(pattern: Pattern): Record<string, NdArray> {
  const { rows, columns, data } = 'weights' in pattern ? pattern.weights : pattern.halves;
  if ('halves' in pattern) {
    return {
      profile: { data, shape: [2, rows, columns, CHANNELS] },
      ...(pattern.mask && { mask: { data: pattern.mask, shape: [rows, columns] } }),
    };
  }
  return {
    detector: { data, shape: [rows, columns, CHANNELS] },
    threshold: { data: Float32Array.of(pattern.threshold), shape: [] },
  };
}

function readDetection(archive: Archive, sourceSize: Size): Pattern {
  const grid = { ...cellsOf(workingSize(sourceSize)), channels: CHANNELS };
  const shape = [grid.rows, grid.columns, CHANNELS];
  if (!archive.has('detector')) {
    return {
      halves: { ...grid, data: archive.floats('profile', [2, ...shape]) },
      ...(archive.has('mask') && { mask: archive.floats('mask', [grid.rows, grid.columns]) }),
    };
  }
  return {
    weights: { ...grid, data: archive.floats('detector', shape) },
    threshold: archive.floats('threshold', [])[0],
  };
}

export const patternEntries = (pattern: Pattern): Record<string, NdArray> => ({
  ...detectionEntries(pattern),
  ...(pattern.checks && checksEntries(pattern.checks)),
});

export const readPattern = (archive: Archive, sourceSize: Size): Pattern => ({
  ...readDetection(archive, sourceSize),
  checks: readChecks(archive),
});
