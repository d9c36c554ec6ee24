// Pictures in a NumPy array.
import { InputError } from '../../core/errors.js';
import { checkRoom } from '../../core/memory.js';
import { inSlices } from '../../core/tasks.js';
import type { ParsedArray } from '../../files/npy.js';
import { checkSize, type Image, type Size } from '../image.js';
import { toPlanes, withOwnRange } from './samples.js';

/** Grey, grey and alpha, RGB or RGBA. A longer axis is a side, since no picture is this small. */
const MOST_CHANNELS = 4;

interface Layout extends Size {
  channels: number;
  /** Whether each channel is a plane of its own, as PyTorch has them. */
  isPlanar: boolean;
}

function layoutOf(name: string, { shape, dtype }: ParsedArray): Layout {
  const refusal = (problem: string): InputError =>
    new InputError(`${name} holds ${dtype} of shape (${shape.join(', ')})${problem}.`);
  if (shape.length < 2 || shape.length > 4 || shape.includes(0) || dtype.startsWith('U'))
    throw refusal(', but pictures are numbers of shape count x height x width, with or without channels');
  const [first = Infinity, middle, last] =
    shape.length > 2 ? shape.slice(-3) : ([undefined, ...shape] as [undefined, number, number]);
  const hasChannelsLast =
    shape.length > 2 && last <= MOST_CHANNELS && (shape.length === 4 || middle > MOST_CHANNELS);
  const hasChannelsFirst = shape.length === 4 && first <= MOST_CHANNELS;
  if (hasChannelsFirst && hasChannelsLast)
    throw refusal(', which may have its channels second or last. Save it without channels');
  if (hasChannelsLast) return { height: first, width: middle, channels: last, isPlanar: false };
  if (shape.length === 4 && !hasChannelsFirst)
    throw refusal(`, and neither its second axis nor its last is 1 to ${MOST_CHANNELS} channels`);
  return { height: middle, width: last, channels: hasChannelsFirst ? first : 1, isPlanar: true };
}

/** Floats, with the channels of each pixel together. */
async function interleaved(
  { data }: ParsedArray,
  { width, height, channels, isPlanar }: Layout,
): Promise<Float32Array> {
  const isInOrder = !isPlanar || channels === 1;
  if (isInOrder && data instanceof Float32Array) return data;
  const area = width * height;
  const values = new Float32Array(data.length);
  await inSlices(data.length, (first, end) => {
    for (let i = first; i < end; i++) {
      const within = isInOrder ? 0 : i % (area * channels);
      values[i - within + (within % area) * channels + Math.floor(within / area)] = Number(data[i]);
    }
  });
  return values;
}

/** Their values are kept, whatever their type. */
export async function imagesIn(name: string, array: ParsedArray): Promise<Image[]> {
  const layout = layoutOf(name, array);
  const { width, height, channels } = layout;
  checkSize(name, layout);
  checkRoom(name, array.data.length, channels > 1 ? 2 : 1);
  const samples = await interleaved(array, layout);
  const whole = await withOwnRange({ samples, width, height, channels, white: 255 });
  const each = width * height * channels;
  const images: Image[] = [];
  for (let i = 0; i < samples.length / each; i++) {
    const own = samples.subarray(i * each, (i + 1) * each);
    const planes = channels === 1 ? { data: own } : await toPlanes({ ...whole, samples: own });
    images.push({ name: `${name}[${i}]`, width, height, ...planes });
  }
  return images;
}
