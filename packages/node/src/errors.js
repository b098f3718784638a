export class CannotFit extends Error {
  name = "CannotFit";
}

export class ProviderError extends Error {
  name = "ProviderError";

  /** @param {{status: number, body: string, overflowed: boolean, cut_off?: string | null}} failure */
  constructor({ status, body, overflowed, cut_off }) {
    super(`the request for a summary got a ${status}: ${body}`);
    this.status = status;
    this.body = body;
    this.overflowed = overflowed;
    this.cutOff = cut_off ?? undefined;
  }
}
