/** The defaults are client-go's. */
export interface LeaderElectionOptions {
  /** Where the Leases are. Default: the client's namespace. */
  readonly namespace?: string | undefined;
  /** Default: `<hostname>_<uuid>`. */
  readonly identity?: string | undefined;
  /** How long others wait for a silent leader. Default: 15 s. */
  readonly leaseDurationMs?: number | undefined;
  /** How long a leader goes on without a renewal. Default: 10 s. */
  readonly renewDeadlineMs?: number | undefined;
  /** Default: 2 s. */
  readonly retryPeriodMs?: number | undefined;
}

export type Timing = Readonly<Record<"leaseDurationMs" | "renewDeadlineMs" | "retryPeriodMs", number>>;

/** Fills in the defaults. It throws if a leader could outlast its Lease. */
export function leaseTiming(options: LeaderElectionOptions): Timing {
  const { leaseDurationMs = 15_000, renewDeadlineMs = 10_000, retryPeriodMs = 2000 } = options;
  if (!(leaseDurationMs > renewDeadlineMs && renewDeadlineMs > 1.2 * retryPeriodMs && retryPeriodMs > 0)) {
    throw new RangeError("Leader election needs leaseDurationMs > renewDeadlineMs > 1.2 × retryPeriodMs > 0.");
  }
  return { leaseDurationMs, renewDeadlineMs, retryPeriodMs };
}
