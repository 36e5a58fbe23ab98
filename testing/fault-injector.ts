import { PassThrough } from "node:stream";
import { LineSplitter } from "../runtime/client/transport/lines.js";
import { type HttpReply, type HttpRequest, NetworkError, type Send } from "../runtime/client/transport/transport.js";
import type { OutsideCall, OutsideTap, OutsideVerb } from "../runtime/controller/externals/contract.js";
import type { StoredObject } from "../runtime/resource/metadata.js";
import { parsePath, verbOf } from "../tooling/simulation/parse-request.js";

/** A write that the server accepted. */
export interface RecordedWrite {
  readonly verb: "create" | "replace" | "apply" | "patch" | "delete";
  /** The plural, with any subresource: `webapps/status`. */
  readonly resource: string;
  readonly name: string;
  readonly namespace: string | undefined;
  /** Set if it went to a second cluster. */
  readonly remote?: true;
  /** What was sent. */
  readonly body: unknown;
}

/** A write, or a call of an external's function. */
export interface WriteTarget extends Pick<RecordedWrite, "resource" | "namespace"> {
  readonly verb: RecordedWrite["verb"] | OutsideVerb;
}

/** Starts the `resource` of such a call, and is followed by the external's name. */
export const OUTSIDE = "outside/";

/** Starts the path of an object in a second cluster, which may have the name of one in the first. */
export const REMOTE = "remote:";

export type WriteFault = "crash-before" | "crash-after" | "lost-reply" | "409" | "429" | "500";

export interface FaultInjectorHooks {
  /** `path` reads the object. The answer to a delete may be just a Status. */
  readonly onWrite: (write: RecordedWrite, path: string, answer: Partial<StoredObject>) => void;
  readonly faultFor?: ((target: WriteTarget) => WriteFault | undefined) | undefined;
  /** The external's function has given this answer, whether or not the operator gets it. */
  readonly onOutsideCall?: ((call: OutsideCall, answer: unknown) => void) | undefined;
  readonly onSpared?: OutsideTap["spared"] | undefined;
  readonly onCrash?: (() => void) | undefined;
}

const REASONS = { "409": "Conflict", "429": "TooManyRequests", "500": "InternalError" };
const EXPIRED = `${JSON.stringify({ type: "ERROR", object: { kind: "Status", code: 410, reason: "Expired" } })}\n`;

const never = new Promise<never>(() => undefined);

/** Sits between a client and a real server, to record its writes and to inject faults. */
export class FaultInjector {
  /** Delays everything that a watch delivers. */
  watchLagMs = 0;
  readonly #hooks: FaultInjectorHooks;
  readonly #watches = new Set<PassThrough>();
  readonly #stalled = new WeakSet<PassThrough>();
  readonly #writing = new Set<Promise<unknown>>();
  #areWatchesPaused = false;
  #crashed = false;

  constructor(hooks: FaultInjectorHooks) {
    this.#hooks = hooks;
  }

  wrap(send: Send, { isRemote = false } = {}): Send {
    return (request, cancellation) =>
      this.#unlessCrashed(
        () => this.#pass(request, () => send(request, cancellation), isRemote),
        request.method !== "GET",
      );
  }

  /** As `wrap`, for the calls of externals. */
  readonly outsideTap: OutsideTap = {
    spared: (thing) => this.#hooks.onSpared?.(thing),
    call: (call, send) => this.#unlessCrashed(() => this.#passOutside(call, send), true),
  };

  /** Drops watch events from now until `expireWatches`. */
  pauseWatches(): void {
    this.#areWatchesPaused = true;
  }

  /** Tells every watch that its version has expired, which forces a relist. */
  expireWatches(): void {
    this.#areWatchesPaused = false;
    for (const watch of this.#watches) watch.end(EXPIRED);
  }

  /** The watches that are open stay deaf, as on a dead connection. Those opened from now on hear. */
  stallOpenWatches(): void {
    this.#areWatchesPaused = false;
    for (const watch of this.#watches) this.#stalled.add(watch);
  }

  expireStalledWatches(): void {
    for (const watch of this.#watches) if (this.#stalled.has(watch)) watch.end(EXPIRED);
  }

  /** After a crash no request is ever answered, so the code that made it runs no further. */
  async #unlessCrashed<T>(send: () => Promise<T>, mayWrite: boolean): Promise<T> {
    if (this.#crashed) return never;
    const sending = send();
    const settled = sending.catch(() => undefined);
    if (mayWrite) this.#writing.add(settled);
    await settled;
    this.#writing.delete(settled);
    return this.#crashed ? never : sending;
  }

  async #pass(request: HttpRequest, send: () => Promise<HttpReply>, isRemote: boolean): Promise<HttpReply> {
    if (request.watch) return this.#relayWatch(await send());
    const [path = "", query = ""] = request.path.split("?");
    const { collection, namespace, resource, name } = parsePath(path);
    // Events are best effort by design, and no part of the state.
    if (request.method === "GET" || query.includes("dryRun=") || resource === "events") return send();

    const verb = verbOf(request);
    const fault = this.#hooks.faultFor?.({ verb, resource, namespace });
    if (fault === "crash-before") return this.#crash();
    if (fault === "409" || fault === "429" || fault === "500") {
      const status = { kind: "Status", reason: REASONS[fault], message: `a ${fault} injected by the test` };
      return { code: Number(fault), headers: {}, text: JSON.stringify(status) };
    }
    const reply = await send();
    if (reply.code < 300) {
      const answer = JSON.parse(reply.text) as Partial<StoredObject>;
      const write = {
        verb,
        resource,
        name: name ?? answer.metadata?.name ?? "",
        namespace,
        body: JSON.parse(request.body ?? "null") as unknown,
        ...(isRemote && { remote: true as const }),
      };
      if (write.name) {
        this.#hooks.onWrite(write, `${isRemote ? REMOTE : ""}${collection}/${encodeURIComponent(write.name)}`, answer);
      }
    }
    if (fault === "crash-after") return this.#crash();
    if (fault === "lost-reply") throw new NetworkError("reset", "the test dropped the reply");
    return reply;
  }

  async #passOutside<T>(call: OutsideCall, send: () => Promise<T>): Promise<T> {
    const fault = this.#hooks.faultFor?.({ verb: call.verb, resource: OUTSIDE + call.external, namespace: undefined });
    if (fault === "crash-before") return this.#crash();
    if (fault === "409" || fault === "429" || fault === "500") {
      throw Object.assign(new Error(`a ${fault} injected by the test`), fault === "429" && { retryAfterMs: 0 });
    }
    const answer = await send();
    this.#hooks.onOutsideCall?.(call, answer);
    if (fault === "crash-after") return this.#crash();
    if (fault === "lost-reply") throw new Error("the test dropped the reply");
    return answer;
  }

  /** Other writes that have already left will land, and must be recorded before their connection goes. */
  #crash(): Promise<never> {
    if (!this.#crashed) setImmediate(() => void Promise.all(this.#writing).then(this.#hooks.onCrash));
    this.#crashed = true;
    return Promise.reject(new Error("crashed"));
  }

  #relayWatch(reply: HttpReply): HttpReply {
    const { stream } = reply;
    if (!stream) return reply;
    const lines = new LineSplitter();
    const relay = new PassThrough().on("error", () => undefined);
    const later = (act: () => unknown): void => {
      const ifOpen = (): unknown => relay.writableEnded || relay.destroyed || act();
      if (this.watchLagMs > 0) setTimeout(ifOpen, this.watchLagMs).unref();
      else ifOpen();
    };
    stream.on("data", (chunk: Buffer) => {
      const hears = !this.#areWatchesPaused && !this.#stalled.has(relay);
      for (const line of lines.push(chunk)) if (hears) later(() => relay.write(`${line}\n`));
    });
    stream.on("end", () => later(() => relay.end())).on("error", (error) => relay.destroy(error));
    this.#watches.add(relay);
    relay.on("close", () => {
      this.#watches.delete(relay);
      stream.destroy();
    });
    return { ...reply, stream: relay };
  }
}
