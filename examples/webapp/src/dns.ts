/** Stands in for a DNS provider's API. */
export const records = new Set<string>();

export interface Dns {
  upsert(host: string): Promise<void>;
  /** Succeeds if the record is already gone, since cleanup can run more than once. */
  remove(host: string): Promise<void>;
}

export async function connectDns(signal: AbortSignal): Promise<Dns> {
  signal.throwIfAborted();
  return {
    upsert: async (host) => void records.add(host),
    remove: async (host) => void records.delete(host),
  };
}
