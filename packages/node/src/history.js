/** @import { Format } from "./formats.js" */

/** One conversation's messages, which cross the pipe once and go back as numbers. */
export class History {
  #format;
  /** @type {unknown[]} */
  #originals = [];
  /** @type {unknown[]} What the manager is given. It may change them, so they are copies. */
  #copies = [];
  /** @type {WeakMap<any, number>} */
  #places = new WeakMap();
  /** @type {unknown[]} What the manager last returned, and the messages that came since. */
  carried = [];

  /** @param {Format} format */
  constructor(format) {
    this.#format = format;
  }

  /**
   * @param {number} kept
   * @param {unknown[]} tail
   */
  update(kept, tail) {
    const { dump } = this.#format;
    const wasEdited = kept < this.#originals.length;
    this.#originals.length = this.#copies.length = kept;
    this.#originals.forEach((original, place) => {
      if (!equal(dump(this.#copies[place]), original)) this.#give(place, clone(original));
    });
    for (const json of tail) {
      this.#originals.push(clone(dump(this.#give(this.#copies.length, json))));
    }
    this.carried = wasEdited ? this.whole() : this.carried.concat(this.#copies.slice(kept));
  }

  whole() {
    return this.#copies.slice();
  }

  /**
   * Each message that is the history's, unchanged, becomes its place there.
   * @param {readonly unknown[]} messages
   */
  encode(messages) {
    // Equal messages recur, and a manager may send one object for them all. So a message is
    // first taken for the one that directly precedes the last that was known.
    let expected = this.#originals.length - 1;
    const encoded = messages.toReversed().map((message) => {
      const [json, places] = [this.#format.dump(message), [expected, this.#places.get(message) ?? -1]];
      const place = places.find((at) => at in this.#originals && equal(json, this.#originals[at]));
      expected = (place ?? -1) - 1;
      return place ?? json;
    });
    return encoded.toReversed();
  }

  /**
   * @param {number} place
   * @param {unknown} json
   */
  #give(place, json) {
    this.#copies[place] = this.#format.load(json);
    this.#places.set(this.#copies[place], place);
    return this.#copies[place];
  }
}

/**
 * Unlike `structuredClone` it shares strings, so comparing a copy does not read its text.
 * @type {(json: any) => unknown}
 */
function clone(json) {
  if (typeof json !== "object" || json === null) return json;
  if (Array.isArray(json)) return json.map(clone);
  return Object.fromEntries(Object.entries(json).map(([key, value]) => [key, clone(value)]));
}

/**
 * It runs on the whole history for each request, where `isDeepStrictEqual` is too slow.
 * @type {(a: any, b: any) => boolean}
 */
function equal(a, b) {
  if (a === b) return true;
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return false;
  const keys = Object.keys(a);
  return keys.length === Object.keys(b).length && keys.every((key) => equal(a[key], b[key]));
}
