// The address names a run and a request, so that a link can.

/** @typedef {{scenario: string, host: string, turn: number, nth: number}} Address `nth` counts from 0. */

/** @param {Address} address */
export function linkTo({ scenario, host, turn, nth }) {
  return `#${new URLSearchParams({ scenario, host, turn: `${turn}`, request: `${nth + 1}` })}`;
}

/** @returns {Address | undefined} */
export function currentAddress() {
  if (!location.hash) return undefined;
  const field = (/** @type {string} */ name) => new URLSearchParams(location.hash.slice(1)).get(name) ?? "";
  return { scenario: field("scenario"), host: field("host"), turn: Number(field("turn")), nth: Number(field("request")) - 1 };
}
