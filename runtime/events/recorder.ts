import { randomUUID } from "node:crypto";
import { type Client, unlessNotFound } from "../client/client.js";
import { NetworkError } from "../client/transport/transport.js";
import { settlesWithin, timestamp } from "../core/clock.js";
import { Fifo } from "../core/collections.js";
import { messageOf } from "../core/errors.js";
import { isAlreadyExists } from "../core/predicates.js";
import { cutToBytes } from "../core/text.js";
import { CoreEvent } from "../resource/kinds.generated.js";
import type { StoredObject } from "../resource/metadata.js";
import { onError } from "../retry/retry.js";
import { Correlator } from "./correlator.js";

const BUFFER_SIZE = 1000;
const MAX_MESSAGE_BYTES = 1024;
const NETWORK_BACKOFF = { steps: 12, durationMs: 10_000 };
const VALID_NAME = /^(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;

export type EventType = "Normal" | "Warning";

interface Pending {
  readonly object: StoredObject;
  readonly type: EventType;
  readonly reason: string;
  readonly message: string;
  readonly atMs: number;
}

/** Writes core `v1` Events in the background. Recording never blocks or fails the caller. */
export class EventRecorder {
  readonly #client: Client;
  readonly #component: string;
  readonly #signal: AbortSignal;
  readonly #correlator = new Correlator();
  readonly #buffer = new Fifo<Pending>();
  #sending: Promise<void> | undefined;
  #lastNameTime = 0n;

  constructor(client: Client, component: string, signal: AbortSignal) {
    this.#client = client;
    this.#component = component;
    this.#signal = signal;
  }

  get busy(): boolean {
    return this.#sending !== undefined;
  }

  record(object: StoredObject, type: EventType, reason: string, message: string): void {
    if (this.#buffer.length >= BUFFER_SIZE) return;
    this.#buffer.push({
      object,
      type,
      reason,
      message: cutToBytes(messageOf(message), MAX_MESSAGE_BYTES),
      atMs: this.#client.clock.now(),
    });
    this.#sending ??= this.#sendAll();
  }

  async flush(limitMs: number): Promise<void> {
    if (this.#sending) await settlesWithin(this.#sending, limitMs, this.#client.clock);
  }

  async #sendAll(): Promise<void> {
    for (let event = this.#buffer.shift(); event; event = this.#buffer.shift()) {
      await this.#send(event).catch((error: unknown) => {
        if (!this.#signal.aborted) this.#client.logger.warn("An Event was not recorded", { error });
      });
    }
    this.#sending = undefined;
  }

  async #send({ object, type, reason, message, atMs }: Pending): Promise<void> {
    const { name, namespace, uid, resourceVersion } = object.metadata;
    const series = this.#correlator.observe({ subject: `${uid}/${type}`, reason, message, atMs });
    if (!series) return;
    const isNew = series.name === "";
    if (isNew) series.name = this.#nameFor(name, atMs);
    const metadata = { name: series.name, namespace: namespace ?? "default" };
    const latest = { count: series.count, message: series.message, lastTimestamp: timestamp(atMs) };
    const signal = this.#signal;
    const write = async (): Promise<void> => {
      const patch = { type: "merge", body: latest, signal } as const;
      if (!isNew && (await this.#client.patch(CoreEvent, metadata, patch).catch(unlessNotFound))) return;
      const event = {
        metadata,
        involvedObject: { apiVersion: object.apiVersion, kind: object.kind, name, namespace, uid, resourceVersion },
        type,
        reason,
        firstTimestamp: timestamp(series.firstMs),
        source: { component: this.#component },
        reportingComponent: this.#component,
        ...latest,
      };
      await this.#client.create(CoreEvent, event, { signal }).catch((error: unknown) => {
        if (!isAlreadyExists(error)) throw error;
      });
    };
    await onError(NETWORK_BACKOFF, (error) => error instanceof NetworkError, write, this.#client.waits(signal));
  }

  /** The object's name and the time in nanoseconds, which never repeats. */
  #nameFor(objectName: string, atMs: number): string {
    const time = BigInt(Math.floor(atMs)) * 1_000_000n;
    this.#lastNameTime = time > this.#lastNameTime ? time : this.#lastNameTime + 1n;
    const name = `${objectName}.${this.#lastNameTime.toString(16)}`;
    return VALID_NAME.test(name) ? name : randomUUID();
  }
}
