// Puts a pattern into a scene at a known pose, by plain bilinear interpolation.

/**
 * @typedef {{ name: string, width: number, height: number, data: Float32Array }} Picture
 * @typedef {{ x: number, y: number, width: number, angle?: number, flipped?: boolean }} Pose
 */

/** @param {Picture} scene @param {Picture} pattern @param {Pose} pose @returns {Picture} */
export function pasted(scene, { width, height, data }, { angle = 0, flipped = false, ...pose }) {
  const [cos, sin] = [Math.cos, Math.sin].map((wave) => (wave((angle * Math.PI) / 180) * width) / pose.width);
  const pixels = scene.data.map((behind, i) => {
    const [dx, dy] = [(i % scene.width) + 0.5 - pose.x, Math.floor(i / scene.width) + 0.5 - pose.y];
    // Rows run downwards, so this undoes an anticlockwise turn.
    const u = (flipped ? -1 : 1) * (dx * cos - dy * sin) + (width - 1) / 2;
    const v = dx * sin + dy * cos + (height - 1) / 2;
    if (u < 0 || v < 0 || u >= width - 1 || v >= height - 1) return behind;
    const along = (/** @type {number} */ at) => data[at] + (u % 1) * (data[at + 1] - data[at]);
    const at = Math.floor(v) * width + Math.floor(u);
    return along(at) + (v % 1) * (along(at + width) - along(at));
  });
  return { ...scene, data: pixels };
}

/** Whether a detection is within 2 pixels, one orientation step and 10% of size. @param {Pose | undefined} found @param {Pose} pose */
export const isNear = (found, { x, y, width, angle = 0 }) =>
  found !== undefined &&
  Math.hypot(found.x - x, found.y - y) <= 2 &&
  Math.abs((found.angle ?? 0) - angle) <= 11.25 &&
  Math.abs(found.width / width - 1) <= 0.1;
