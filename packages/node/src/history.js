/** @import { Format } from "./formats.js" */

import { inspect } from "node:util";

/** @typedef {{length: number, state: any, carried: unknown[]}} Checkpoint */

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
  /** @type {Record<string, any>} */
  state = {};
  /** @type {Checkpoint[]} */
  #checkpoints = [];

  /** @param {Format} format */
  constructor(format) {
    this.#format = format;
  }

  /**
   * Gives whether the history was changed, and not just added to.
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
    const known = wasEdited ? this.#goBack(kept) : kept;
    this.carried = this.carried.concat(this.#copies.slice(known));
    return wasEdited;
  }

  checkpoint() {
    this.#checkpoints.push({ length: this.#originals.length, state: clone(this.state), carried: this.carried });
  }

  /**
   * Gives how much of the history `carried` now stands for.
   * @param {number} kept
   */
  #goBack(kept) {
    const hadAny = this.#checkpoints.length > 0;
    this.#checkpoints = this.#checkpoints.filter(({ length }) => length <= kept);
    const { length, state, carried } = this.#checkpoints.at(-1) ?? { length: 0, state: {}, carried: [] };
    this.carried = carried;
    if (hadAny) this.state = clone(state);
    return length;
  }

  whole() {
    return this.#copies.slice();
  }

  /**
   * Each message that is the history's, unchanged, becomes its place there.
   * @param {readonly unknown[]} messages
   * @param {string} whose
   */
  encode(messages, whose) {
    const bad = messages.findIndex((it) => !this.#format.takes(it));
    if (bad >= 0) {
      throw new TypeError(`item ${bad} of ${whose} is ${inspect(messages[bad]).slice(0, 80)}, which is not a message`);
    }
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
 * Unlike `structuredClone` it keeps classes, and shares strings, so that comparing a copy does not
 * read its text.
 * @type {(value: any) => any}
 */
function clone(value) {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(clone);
  if (value instanceof Map) return new Map(clone([...value]));
  if (value instanceof Set) return new Set(value);
  // An instance of a class may have private fields, so it is shared.
  const parent = Object.getPrototypeOf(value);
  if (parent !== null && Object.getPrototypeOf(parent) !== null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, clone(inner)]));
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
