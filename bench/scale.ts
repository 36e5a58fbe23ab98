import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createSecureServer, type Http2ServerRequest, type Http2ServerResponse } from "node:http2";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { sleep } from "../runtime/core/clock.js";
import { Contestant, OURS } from "./contestants.js";
import { Figures, rounds, SCRATCH } from "./figures.js";
import { Item, newItem } from "./items.js";

const PAGE_SIZE = 500;
const TIMEOUT_MS = 600_000;

/** Replays a list, echoes each status write to the watch, and notes when the Lease is renewed. */
class Replay {
  written = 0;
  readonly renewalsMs: number[] = [];
  readonly #items: string[];
  #version: number;
  #lease = "";
  #watch: Http2ServerResponse | undefined;

  constructor(count: number) {
    this.#version = count;
    this.#items = Array.from({ length: count }, (_, index) => {
      const { metadata, spec } = newItem(`item-${index}`);
      const stored = {
        creationTimestamp: "2030-01-01T00:00:00Z",
        generation: 1,
        namespace: "bench",
        resourceVersion: `${index + 1}`,
        uid: randomUUID(),
      };
      return JSON.stringify({
        apiVersion: Item.apiVersion,
        kind: Item.kind,
        metadata: { ...metadata, ...stored },
        spec,
      });
    });
  }

  async answer(request: Http2ServerRequest, response: Http2ServerResponse): Promise<unknown> {
    const { pathname, searchParams } = new URL(request.url, "https://replay.invalid");
    const body = await text(request);
    if (pathname.includes("/leases")) {
      if (!body) return response.end(`{"items":[${this.#lease}],"metadata":{"resourceVersion":"1"}}`);
      this.renewalsMs.push(performance.now());
      const lease = JSON.parse(body) as { metadata: object };
      const metadata = { ...lease.metadata, uid: "lease", resourceVersion: `${this.renewalsMs.length}` };
      this.#lease = JSON.stringify({ ...lease, metadata });
      return response.end(this.#lease);
    }
    if (searchParams.has("watch")) {
      this.#watch = response;
      return response.write("\n");
    }
    if (!body) {
      const [start, { length }] = [Number(searchParams.get("continue")), this.#items];
      const metadata = {
        resourceVersion: `${length}`,
        continue: start + PAGE_SIZE < length ? `${start + PAGE_SIZE}` : undefined,
      };
      return response.end(
        `{"items":[${this.#items.slice(start, start + PAGE_SIZE).join()}],"metadata":${JSON.stringify(metadata)}}`,
      );
    }
    const item = this.#items[Number(/item-(\d+)/.exec(pathname)?.[1])] ?? "";
    const status = JSON.stringify((JSON.parse(body) as { status: unknown }).status);
    this.#version++;
    const updated = `${item.replace(/"resourceVersion":"\d+"/, `"resourceVersion":"${this.#version}"`).slice(0, -1)},"status":${status}}`;
    this.written++;
    this.#watch?.write(`{"type":"MODIFIED","object":${updated}}\n`);
    return response.end(updated);
  }
}

/** A real etcd here would measure only itself at 100,000 objects, so both sizes are replayed. */
export async function scaleSuite(): Promise<void> {
  const certificate = [
    "-subj",
    "/CN=replay",
    "-addext",
    "subjectAltName=IP:127.0.0.1",
    "-keyout",
    "key.pem",
    "-out",
    "cert.pem",
  ];
  execFileSync("openssl", ["req", "-x509", "-newkey", "rsa:2048", "-nodes", ...certificate], {
    cwd: SCRATCH,
    stdio: "ignore",
  });
  const [key, cert] = ["key.pem", "cert.pem"].map((file) => readFileSync(`${SCRATCH}/${file}`, "utf8"));
  const figures = new Figures();
  await rounds([100_000, 10_000], async (count) => {
    const replay = new Replay(count);
    const server = createSecureServer(
      { key, cert, maxSessionMemory: 1000 },
      (request, response) => void replay.answer(request, response),
    );
    await once(server.listen(0, "127.0.0.1"), "listening");
    const endpoint = {
      server: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
      tls: { ca: cert },
      token: "",
      namespace: "bench",
    };
    const contestant = await Contestant.start(OURS, "status", endpoint, { leaderElection: true });
    let slowestProbeMs = 0;
    const deadlineMs = performance.now() + TIMEOUT_MS;
    while (replay.written < count) {
      if (performance.now() > deadlineMs) throw new Error(`Only ${replay.written} of ${count} have their status.`);
      const startedMs = await sleep(100).then(() => performance.now());
      if (await contestant.get("/healthz").catch(() => "")) {
        slowestProbeMs = Math.max(slowestProbeMs, performance.now() - startedMs);
      }
    }
    const gaps = [...replay.renewalsMs, performance.now()].map((atMs, index, all) => atMs - (all[index - 1] ?? atMs));
    const heap = await contestant.metric("nodejs_heap_size_used_bytes");
    figures.add(`${count}`, {
      ...contestant.usage(),
      "heap MB": heap / 2 ** 20,
      "slowest probe ms": slowestProbeMs,
      "longest renewal gap ms": Math.max(...gaps),
    });
    await contestant.stop();
    server.close();
  });
  figures.print("Ten times the objects, on a replaying server", "100000");
}
