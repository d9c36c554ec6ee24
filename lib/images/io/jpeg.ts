// Mends the quirks that cameras leave in a JPEG's header, none of which loses a pixel. sharp can then fail on every
// warning, as it must: libjpeg only warns when it makes pixels up. The warnings cannot be told apart by their text,
// since libvips keeps one message for the whole process, which any other call may clear or replace.

/** From ITU-T T.81, table B.1. APP0 holds the JFIF version, and APP2 the colour profile. */
const Marker = { sof0: 0xc0, sof1: 0xc1, soi: 0xd8, sos: 0xda, app0: 0xe0, app2: 0xe2 };
const PREFIX = 0xff;
/** Reserved markers, fill bytes, and the markers of restarts and of an image's start and end have no segment. */
const headsSegment = (marker: number): boolean =>
  marker >= Marker.sof0 && marker !== PREFIX && (marker < 0xd0 || marker >= Marker.sos);
/** How a sequential scan's header ends: coefficients 0 to 63, at full precision. */
const WHOLE_SCAN = [0, 63, 0];

export const isJpeg = (bytes: Buffer): boolean => bytes[0] === PREFIX && bytes[1] === Marker.soi;

/** Leaves out stray bytes and segments that we do not use. A header that leads to no scan is returned as it is. */
export function withPlainHeader(bytes: Buffer): Buffer {
  const kept = [bytes.subarray(0, 2)];
  let isSequential = false;
  let start = 2;
  while (start + 4 <= bytes.length) {
    const marker = bytes[start + 1];
    if (bytes[start] !== PREFIX || !headsSegment(marker)) {
      start++;
      continue;
    }
    const end = start + 2 + bytes.readUInt16BE(start + 2);
    if (end > bytes.length) break;
    const segment = Buffer.from(bytes.subarray(start, end));
    if (marker === Marker.sos) {
      if (isSequential && segment.length > WHOLE_SCAN.length)
        segment.set(WHOLE_SCAN, segment.length - WHOLE_SCAN.length);
      return Buffer.concat([...kept, segment, bytes.subarray(end)]);
    }
    isSequential ||= marker === Marker.sof0 || marker === Marker.sof1;
    // JFIF's segment also says that the colours are Y, Cb and Cr, so it stays, with the only major version there is.
    if (marker === Marker.app0 && segment.toString('latin1', 4, 9) === 'JFIF\0') segment[9] = 1;
    if (marker !== Marker.app2) kept.push(segment);
    start = end;
  }
  return bytes;
}
