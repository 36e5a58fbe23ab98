// What a call on `ctx` throws to end its run early, without failing it.

/** Ends a run that can only wait. Its subscriptions start the next one, so there is no backoff. */
export class Waiting extends Error {
  override readonly name = "Waiting";
  readonly reason: string;

  constructor(reason: string, message: string) {
    super(message);
    this.reason = reason;
  }
}

/** Ends a run whose view is out of date. It is retried quietly. */
export class Superseded extends Error {
  override readonly name = "Superseded";
}

/** Ends a run that can go on only after a known time. It says nothing about the resource, whose status stays as it is. */
export class Postponed extends Error {
  override readonly name = "Postponed";
  readonly delayMs: number;

  constructor(message: string, delayMs: number) {
    super(message);
    this.delayMs = delayMs;
  }
}
