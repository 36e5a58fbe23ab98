// How uids are shared out among replicas. The hash and the selector are the API server's, for sharded lists and watches. Pure.
// A slot is the hash's first byte, and a bucket is a range of slots. So a child's label holds whatever the number of buckets.

/** On a child: the slot of its owner's uid, as two hex digits. */
export const BUCKET_LABEL = "kubewright.dev/bucket";
export const SLOTS = 256;

const ALL_SLOTS = Array.from({ length: SLOTS }, (_, slot) => slot);

/** The first byte of the 64-bit FNV-1a of a uid, which is ASCII. */
export function slotOf(uid: string): number {
  let [high, low] = [0xcbf29ce4, 0x84222325];
  for (let index = 0; index < uid.length; index++) {
    low = (low ^ uid.charCodeAt(index)) >>> 0;
    // The prime is 2^40 + 0x1b3.
    const product = low * 0x1b3;
    high = (high * 0x1b3 + Math.floor(product / 2 ** 32) + (low << 8)) >>> 0;
    low = product >>> 0;
  }
  return high >>> 24;
}

export function bucketOfSlot(slot: number, buckets: number): number {
  return Math.floor((slot * buckets) / SLOTS);
}

export function bucketOf(uid: string, buckets: number): number {
  return bucketOfSlot(slotOf(uid), buckets);
}

export function slotsIn(held: ReadonlySet<number>, buckets: number): Set<number> {
  return new Set(ALL_SLOTS.filter((slot) => held.has(bucketOfSlot(slot, buckets))));
}

export function slotLabel(slot: number): string {
  return slot.toString(16).padStart(2, "0");
}

/** Selects the uids of these slots. No selector is empty, so for none it selects one hash. */
export function shardSelectorFor(slots: ReadonlySet<number>): string {
  const range = (from: string, to: string): string => `shardRange(object.metadata.uid, '0x${from}', '0x${to}')`;
  const bound = (slot: number): string => `${slotLabel(slot)}${"0".repeat(14)}`;
  const starts = ALL_SLOTS.filter((slot) => slots.has(slot) && !slots.has(slot - 1));
  const ends = ALL_SLOTS.filter((slot) => slots.has(slot) && !slots.has(slot + 1));
  const ranges = starts.map((start, index) => range(bound(start), bound((ends[index] ?? start) + 1)));
  return ranges.join(" || ") || range(bound(0), `${"0".repeat(15)}1`);
}

/** The labels of the children of all other slots. */
export function otherSlotLabels(slots: ReadonlySet<number>): string[] {
  return ALL_SLOTS.filter((slot) => !slots.has(slot)).map(slotLabel);
}
