// PGM and PPM, in text and binary form. sharp reads neither.
import { InputError } from '../../core/errors.js';
import type { Samples } from './samples.js';

const GAP = String.raw`(?:\s|#[^\r\n]*[\r\n])+`;
const HEADER = new RegExp(String.raw`^P([2356])${GAP}(\d+)${GAP}(\d+)${GAP}(\d+)\s`);

export const isPnm = (bytes: Buffer): boolean => /^P[2356][\s#]/.test(bytes.toString('latin1', 0, 3));

export function decodePnm(bytes: Buffer): Samples {
  const header = HEADER.exec(bytes.toString('latin1', 0, 65536));
  if (!header) throw new InputError('its header is malformed');
  const [type, width, height, white] = header.slice(1).map(Number);
  if (white < 1 || white > 65535) throw new InputError(`its maximum value is ${white}, not 1 to 65535`);
  const channels = type % 3 === 0 ? 3 : 1;
  const length = width * height * channels;
  const body = bytes.subarray(header[0].length);

  let samples: ArrayLike<number> = body;
  if (type < 5) {
    const text = body.toString('latin1').replace(/#.*/g, '');
    if (/[^\d\s]/.test(text)) throw new InputError('it holds something other than whole numbers');
    samples = (text.match(/\d+/g) ?? []).map(Number);
  } else if (white > 255) {
    const copy = new Uint8Array(body.subarray(0, 2 * Math.min(length, body.length >> 1)));
    samples = new Uint16Array(Buffer.from(copy.buffer).swap16().buffer);
  }
  if (samples.length < length) throw new InputError(`it ends after ${samples.length} of ${length} values`);
  return { width, height, samples, channels, white };
}
