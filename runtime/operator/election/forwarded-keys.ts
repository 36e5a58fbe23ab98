// Carries `enqueue` to the replica that has the resource. The sender's Lease lists its latest keys, and all others read it.
// Promise: a replica that may have missed a key runs all of its resources, as a lone process does after a restart.
// A key whose bucket is moving needs no reader, since the taker runs every resource in it.
import { isObject } from "../../core/json.js";
import type { StringMap } from "../../resource/metadata.js";
import type { StoredLease } from "./claim.js";
import type { Seen } from "./seen-leases.js";

const ENQUEUED = "kubewright.dev/enqueued";
/** An object's annotations hold 256 KiB. */
const MAX_CHARACTERS = 64 * 1024;
/** What a key's number and its punctuation take at most. */
const CHARACTERS_PER_KEY = 20;

/** A stored format. A sender numbers its keys from 1. */
interface Statement {
  readonly sender: string;
  /** Oldest first. */
  readonly keys: readonly (readonly [key: string, number: number])[];
  /** The number of the latest key that is no longer listed. */
  readonly dropped: number;
  /** Whether the sender has stopped, and had no more. */
  readonly isLast: boolean;
}

export class SentKeys {
  readonly #sender: string;
  readonly #maySend: boolean;
  /** Oldest first. */
  readonly #keys = new Map<string, { readonly number: number; readonly atMs: number }>();
  #count = 0;
  #dropped = 0;
  #characters = 0;
  #isClosed = false;

  /** One that may send says so from its first Lease on, as it may die before it has stored its first key. */
  constructor(sender: string, maySend: boolean) {
    this.#sender = sender;
    this.#maySend = maySend;
  }

  get annotation(): StringMap {
    const keys = [...this.#keys].map(([key, { number }]) => [key, number] as const);
    const statement: Statement = { sender: this.#sender, keys, dropped: this.#dropped, isLast: this.#isClosed };
    return { [ENQUEUED]: this.#maySend ? JSON.stringify(statement) : "" };
  }

  add(key: string, nowMs: number): void {
    if (!this.#keys.delete(key)) this.#characters += key.length + CHARACTERS_PER_KEY;
    this.#keys.set(key, { number: ++this.#count, atMs: nowMs });
    this.dropBefore(-Infinity);
  }

  /** It also drops what does not fit. */
  dropBefore(oldestMs: number): void {
    for (const [key, { number, atMs }] of this.#keys) {
      if (atMs >= oldestMs && this.#characters <= MAX_CHARACTERS) return;
      this.#keys.delete(key);
      this.#characters -= key.length + CHARACTERS_PER_KEY;
      this.#dropped = number;
    }
  }

  close(): void {
    this.#isClosed = true;
  }
}

/** Its sender writes one that cannot be read again at the next renewal. */
function statementOf({ metadata }: StoredLease): Statement | undefined {
  try {
    const stated: unknown = JSON.parse(metadata.annotations?.[ENQUEUED] || "null");
    const isEntry = (entry: unknown): boolean => Array.isArray(entry) && typeof entry[0] === "string";
    const isValid = isObject(stated) && Array.isArray(stated.keys) && stated.keys.every(isEntry);
    return isValid ? (stated as unknown as Statement) : undefined;
  } catch {
    return undefined;
  }
}

export class ReceivedKeys {
  /** By sender: the number of the latest key that was read, and whether more may come. */
  #read = new Map<string, { readonly number: number; readonly isOver: boolean }>();

  /** The keys that are new in the other replicas' Leases. */
  take(leases: readonly Seen[], nowMs: number): string[] | "all" {
    const [before, news] = [this.#read, [] as string[]];
    let mayHaveMissedOne = false;
    this.#read = new Map();
    for (const { lease, heldUntilMs } of leases) {
      const statement = statementOf(lease);
      if (!statement || this.#read.has(statement.sender)) continue;
      const { sender, keys, dropped, isLast } = statement;
      const { number = 0, isOver: wasOver = false } = before.get(sender) ?? {};
      const isOver = isLast || heldUntilMs <= nowMs;
      for (const [key, its] of keys) if (its > number) news.push(key);
      mayHaveMissedOne ||= dropped > number || (isOver && !wasOver && !isLast);
      this.#read.set(sender, { number: keys.at(-1)?.[1] ?? dropped, isOver });
    }
    const hasLostSender = [...before].some(([sender, { isOver }]) => !isOver && !this.#read.has(sender));
    return mayHaveMissedOne || hasLostSender ? "all" : news;
  }
}
