// Stands in for the addon, in every thread of a batch, and has one GPU.
//
// While recording, that GPU is a CPU back end, and what each of its calls writes is kept in a file. While replaying,
// the calls go through the real CUDA host code to a runtime that only counts, and their results come from those files.
// A call is known by its arguments, and an array on the device by a hash of what it would hold.
const { createHash } = require('node:crypto');
const { readFileSync, writeFileSync } = require('node:fs');
const { join } = require('node:path');
const { deserialize, serialize } = require('node:v8');

/** @typedef {Record<string, any>} Named */
/** @typedef {{ arrays: Record<string, Float32Array>, contents: Record<string, string> }} Effect */

/** @type {Record<string, any>} */
const native = require(join(__dirname, '../../../build/Release/sparse_frame_host.node'));
const folder = String(process.env.TAPE_FOLDER);
const recording = process.env.TAPE_MODE === 'record';
/** Of an argument's values, enough to tell calls apart. */
const SAMPLES = 24;
/** A lane of the CPU that no thread of a pool has. */
const SPARE_LANE = 4096;

/** @type {WeakMap<object, { id: string, onDevice: boolean, length?: number, backend?: object }>} */
const handles = new WeakMap();
/** @type {Map<string, Effect>} */
const effects = new Map();

const hashOf = (/** @type {string | NodeJS.ArrayBufferView} */ data) =>
  createHash('md5').update(data).digest('hex');

/** @param {string} operation @param {Named} named */
function keyOf(operation, named) {
  let key = operation;
  for (const value of Object.values(named)) {
    if (ArrayBuffer.isView(value)) {
      const values = /** @type {Float32Array} */ (value);
      const step = Math.ceil(values.length / SAMPLES) | 1;
      let sum = values.length;
      for (let i = 0; i < values.length; i += step) sum += (values[i] || 0) * (1 + i / values.length);
      key += ` ${sum}`;
    } else {
      key += ` ${typeof value === 'object' ? handles.get(value)?.id : value}`;
    }
  }
  return hashOf(key);
}

/** A hash of each array among the arguments, whether it is on the host or the device. @param {Named} named */
async function hashesOf(named) {
  /** @type {Record<string, string>} */
  const hashes = {};
  for (const [name, value] of Object.entries(named)) {
    const { length, backend } = (typeof value === 'object' && handles.get(value)) || {};
    const values = length ? new Float32Array(length) : value;
    if (length) await native.copy({ backend, from: value, to: values });
    if (ArrayBuffer.isView(values)) hashes[name] = hashOf(/** @type {Float32Array} */ (values));
  }
  return hashes;
}

/** @param {string} operation @param {Named} named @param {string} key @returns {Promise<[any, Effect]>} */
async function record(operation, named, key) {
  const before = await hashesOf(named);
  const created = await native[operation](named);
  /** @type {Effect} */
  const effect = { arrays: {}, contents: {} };
  for (const [name, hash] of Object.entries(await hashesOf(named))) {
    if (hash === before[name]) continue;
    if (handles.has(named[name])) effect.contents[name] = hash;
    else effect.arrays[name] = named[name];
  }
  writeFileSync(join(folder, key), serialize(effect));
  return [created, effect];
}

/** @param {string} operation @param {Named} named @param {string} key @returns {Promise<[any, Effect]>} */
async function replay(operation, named, key) {
  const effect = effects.get(key) ?? /** @type {Effect} */ (deserialize(readFileSync(join(folder, key))));
  effects.set(key, effect);
  const created = await native[operation](named);
  for (const [name, values] of Object.entries(effect.arrays)) named[name].set(values);
  return [created, effect];
}

/** @param {string} operation @param {Named} named */
async function call(operation, named) {
  const onDevice = Object.values(named).some(
    (value) => typeof value === 'object' && handles.get(value)?.onDevice,
  );
  if (!onDevice && !operation.startsWith('create')) return native[operation](named);
  const key = keyOf(operation, named);
  const [created, effect] = onDevice
    ? await (recording ? record : replay)(operation, named, key)
    : [await native[operation](named)];
  for (const [name, id] of Object.entries(effect?.contents ?? {}))
    Object.assign(handles.get(named[name]) ?? {}, { id });
  const length = operation === 'createArray' && onDevice ? named.length : undefined;
  if (created) handles.set(created, { id: key, onDevice, length, backend: named.backend });
  return created;
}

/** @param {Named} named */
async function open(named) {
  const onDevice = 'device' in named;
  const cpu = { instructionSet: native.instructionSets[0], threads: 1, lane: SPARE_LANE };
  const backend = await native.open(onDevice && recording ? cpu : named);
  handles.set(backend, { id: 'backend', onDevice });
  return backend;
}

const UNCHANGED = ['instructionSets', 'cudaStatus', 'dispose', 'beforeExit'];
module.exports = Object.fromEntries(
  Object.entries(native).map(([name, value]) => [
    name,
    UNCHANGED.includes(name)
      ? value
      : name === 'open'
        ? open
        : (/** @type {Named} */ named) => call(name, named),
  ]),
);
