import fc from 'fast-check';

/** What a slip in a parser would say, as opposed to a refusal. */
const SLIP = /undefined|is not a function|Invalid (typed )?array|out of range|allocation|\[object|: \.$/;

export function isRefusal(t, { message, code }, name) {
  t.true(message.includes(name), message);
  t.notRegex(message, SLIP);
  t.not(code, 'ERR_INTERNAL', message);
}

/** Calls `check` with seeded copies of a file that are cut short or have a few bytes changed. */
export function eachDamaged(bytes, numRuns, check) {
  const place = fc.integer({ min: 0, max: bytes.length - 1 });
  const byte = fc.oneof(fc.nat(255), fc.constantFrom(0, 1, 127, 255, ...Buffer.from('09-,')));
  const altered = fc
    .array(fc.tuple(fc.noBias(place), byte), { minLength: 1, maxLength: 3 })
    .map((changes) => changes.reduce((all, [at, value]) => all.with(at, value), Uint8Array.from(bytes)));
  const cut = place.map((length) => bytes.subarray(0, length));
  const damaged = fc.oneof({ arbitrary: altered, weight: 4 }, { arbitrary: cut, weight: 1 });
  const property = fc.asyncProperty(
    damaged,
    async (copy) => void (await check(copy, copy.length < bytes.length)),
  );
  return fc.assert(property, {
    seed: Number(process.env.DAMAGE_SEED ?? 1),
    numRuns: numRuns * Number(process.env.DAMAGE_TIMES ?? 1),
    endOnFailure: true,
  });
}
