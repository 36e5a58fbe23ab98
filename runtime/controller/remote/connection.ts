// Whether one second cluster can be reached with one set of credentials. It is probed for as long as a resource uses it.
// Promise: no run waits for a cluster to answer its first request, and each user runs again when the answer changes.
import { onAbort, sharedAbortController } from "../../core/async.js";
import { pause } from "../../core/clock.js";
import { findApiError } from "../../core/errors.js";
import { Postponed, Superseded, Waiting } from "../define/early-exits.js";
import { type ClusterIdentity, isSameCluster } from "../records/inventory.js";
import { Users } from "../tracking/users.js";
import type { Kubeconfig } from "./kubeconfig.js";
import { identify, whyFailed } from "./remote-client.js";
import { Session, type SessionHost } from "./session.js";

export const CLUSTER_UNREACHABLE = "ClusterUnreachable";

const PROBE_MS = 10_000;
/** No doubt and no failure brings the next probe sooner than this. */
const MIN_PROBE_MS = 500;
/** The first probe's end starts the run sooner. */
const RETRY_CONNECTING_MS = 60_000;

export type ConnectionState =
  | { readonly is: "connecting" }
  | { readonly is: "up"; readonly session: Session; readonly identity: ClusterIdentity }
  | { readonly is: "down"; readonly why: string };

export class Connection {
  readonly users = new Users(() => this.#closing.abort());
  readonly #host: SessionHost;
  readonly #kubeconfig: Kubeconfig;
  readonly #closing: AbortController;
  #state: ConnectionState = { is: "connecting" };
  /** Ends the wait for the next probe. */
  #doubt: AbortController | undefined;

  constructor(host: SessionHost, kubeconfig: Kubeconfig) {
    this.#host = host;
    this.#kubeconfig = kubeconfig;
    this.#closing = sharedAbortController(host.stopped);
    void this.#supervise();
  }

  get state(): ConnectionState {
    return this.#state;
  }

  get closed(): AbortSignal {
    return this.#closing.signal;
  }

  /** Otherwise it ends the run. `source` says where the kubeconfig came from. */
  assertUp(source: string): ConnectionState & { readonly is: "up" } {
    const state = this.#state;
    if (state.is === "up") return state;
    if (state.is === "connecting") {
      throw new Postponed(`the cluster of ${source} has yet to answer`, RETRY_CONNECTING_MS);
    }
    throw new Waiting(CLUSTER_UNREACHABLE, `the cluster of ${source} cannot be reached: ${state.why}`);
  }

  async #supervise(): Promise<void> {
    const { closed } = this;
    for (let delayMs = MIN_PROBE_MS; !closed.aborted; delayMs = Math.min(2 * delayMs, PROBE_MS)) {
      const session = new Session(this.#host, this.#kubeconfig, () => this.#doubt?.abort());
      const unlink = onAbort(closed, () => session.end(new Superseded("the credentials are no longer in use")));
      const { next, wasUp } = await this.#probeUntilLost(session);
      unlink();
      if (closed.aborted) return;
      const why = next.is === "down" ? next.why : "another cluster answers at its address";
      session.end(new Waiting(CLUSTER_UNREACHABLE, `the remote cluster cannot be reached: ${why}`));
      this.#become(next);
      if (wasUp) delayMs = MIN_PROBE_MS;
      await pause(delayMs, closed, this.#host.client.clock);
    }
  }

  /** One failed probe of a cluster that was up may be chance. Two in a row are not, and nor are refused credentials. */
  async #probeUntilLost(session: Session): Promise<{ next: ConnectionState; wasUp: boolean }> {
    const { clock } = this.#host.client;
    let known: ClusterIdentity | undefined;
    for (let failures = 0; !this.closed.aborted;) {
      try {
        const identity = await identify(session.client, this.#kubeconfig);
        if (known && !isSameCluster(known, identity)) break;
        if (!known) this.#become({ is: "up", session, identity });
        [known, failures] = [known ?? identity, 0];
      } catch (error) {
        if (!known || ++failures > 1 || findApiError(error)?.code === 401) {
          return { next: { is: "down", why: whyFailed(error) }, wasUp: known !== undefined };
        }
      }
      this.#doubt = sharedAbortController(this.closed);
      await pause(MIN_PROBE_MS, this.closed, clock);
      if (failures === 0) await pause(PROBE_MS - MIN_PROBE_MS, this.#doubt.signal, clock);
      this.#doubt.abort();
    }
    return { next: { is: "connecting" }, wasUp: true };
  }

  /** A new reason for being down would only rewrite each user's condition. */
  #become(state: ConnectionState): void {
    const isNews = state.is !== this.#state.is;
    this.#state = state;
    if (!isNews || state.is === "connecting") return;
    const text = state.is === "up" ? "the remote cluster answers" : "the remote cluster cannot be reached";
    for (const key of this.users.resourceKeys()) this.#host.triggers.usedChanged(key, text);
  }
}
