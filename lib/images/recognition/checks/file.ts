// How a model stores what it keeps for checks. The entries are in the folder "checks/".
import { limits } from '../../../core/limits.js';
import type { Archive } from '../../../files/archive.js';
import type { NdArray } from '../../../files/npy.js';
import { STRIDE } from '../../kernels/types.js';
import { cellsFor, mapLength } from '../../morph/maps.js';
import { LEVELS, WAVELET_CHANNELS } from './cells.js';
import { BLOCK, blocksOf, type Checks } from './checker.js';
import { thumbnailSize } from './pose.js';

export function checksEntries({
  frame,
  colour,
  poseTemplate,
  warpTemplate,
  gaussians,
  anomalies,
}: Checks): Record<string, NdArray> {
  const entries: Record<string, NdArray> = {
    'checks/frame': { data: Int32Array.of(frame.height, frame.width, colour ? 3 : 1), shape: [3] },
    'checks/anomalies': { data: anomalies, shape: [anomalies.length] },
  };
  if (poseTemplate)
    entries['checks/pose'] = { data: poseTemplate.data, shape: [poseTemplate.height, poseTemplate.width] };
  if (warpTemplate) entries['checks/warp'] = { data: warpTemplate, shape: [warpTemplate.length] };
  for (const [level, { means, blocks, whiteners, excesses }] of gaussians.entries()) {
    const { rows, columns, channels, data } = means;
    entries[`checks/means${level}`] = { data, shape: [rows, columns, channels] };
    entries[`checks/excesses${level}`] = { data: excesses, shape: [rows, columns] };
    entries[`checks/whiteners${level}`] = {
      data: whiteners,
      shape: [blocks.rows, blocks.columns, channels, channels],
    };
  }
  return entries;
}

export function readChecks(archive: Archive): Checks | undefined {
  if (!archive.has('checks/frame')) return undefined;
  const [height, width, planes] = archive.integers('checks/frame', [3]);
  const isSide = (side: number): boolean =>
    side >= 2 * BLOCK && side <= limits.imageSide && side % BLOCK === 0;
  if (!isSide(width) || !isSide(height) || (planes !== 1 && planes !== 3))
    throw archive.damaged('checks/frame is not valid');
  const frame = { width, height };
  const blocks = blocksOf(frame);
  const channels = WAVELET_CHANNELS + planes;
  const thumbnail = thumbnailSize(frame);
  return {
    frame,
    colour: planes > 1,
    poseTemplate: archive.has('checks/pose')
      ? { ...thumbnail, data: archive.floats('checks/pose', [thumbnail.height, thumbnail.width]) }
      : undefined,
    warpTemplate: archive.has('checks/warp')
      ? archive.floats('checks/warp', [mapLength(cellsFor(frame))])
      : undefined,
    gaussians: LEVELS.map(({ share }, level) => {
      const rows = (share * height) / STRIDE;
      const columns = (share * width) / STRIDE;
      return {
        means: {
          rows,
          columns,
          channels,
          data: archive.floats(`checks/means${level}`, [rows, columns, channels]),
        },
        blocks,
        excesses: archive
          .floats(`checks/excesses${level}`, [rows, columns])
          .map((excess) => Math.max(1, excess)),
        whiteners: archive.floats(`checks/whiteners${level}`, [
          blocks.rows,
          blocks.columns,
          channels,
          channels,
        ]),
      };
    }),
    anomalies: archive.floats('checks/anomalies', [-1]).toSorted(),
  };
}
