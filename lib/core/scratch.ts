/** Arrays that are used again, since fresh memory costs page faults, and each 64 MB a full garbage collection. */
export class Scratch {
  readonly #spare: Float32Array[] = [];

  /** The array holds zeros at first, and after that whatever an earlier borrower left in it. */
  async lend<Result>(length: number, use: (array: Float32Array) => Promise<Result>): Promise<Result> {
    const spare = this.#spare.pop();
    const array = spare && spare.length >= length ? spare : new Float32Array(length);
    const result = await use(array.subarray(0, length));
    this.#spare.push(array);
    return result;
  }
}
