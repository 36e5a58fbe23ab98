// A small provider of buckets over HTTP. It picks its own ids, and can show new buckets late, lose replies and throttle.
import { once } from "node:events";
import http from "node:http";
import { json } from "node:stream/consumers";
import { defineExternal, TerminalError } from "kubewright";
import { onTestFinished } from "vitest";

class Provider {
  buckets = [];
  /** Each request that it has acted on, such as `POST orders`. */
  log = [];
  /** How many reads miss each new bucket. */
  readsToMiss = 0;
  /** The phase of a new bucket. With `busy`, a delete too only begins. */
  firstPhase = "ready";
  ignoresUpdates = false;
  /** Called for each request. It may give `down`, `lose-reply`, `refuse` or the value of a Retry-After. */
  trouble = () => undefined;
  #ids = 0;

  constructor({ hasUniqueNames }) {
    this.hasUniqueNames = hasUniqueNames;
  }

  get names() {
    return this.buckets.map(({ name }) => name);
  }

  get changes() {
    return this.log.filter((line) => !line.startsWith("GET"));
  }

  /** As a person would. */
  add(fields) {
    const bucket = { id: `b${++this.#ids}`, phase: "ready", size: 1, toMiss: 0, ...fields };
    this.buckets.push(bucket);
    return bucket;
  }

  drop(name) {
    this.buckets = this.buckets.filter((it) => it.name !== name);
  }

  answer(method, { name, id, tag, token, size }) {
    this.log.push(`${method} ${name}`);
    const isAsked = (it) => (id ? it.id === id : it.name === name);
    const bucket = this.buckets.find((it) => tag && it.tag === tag) ?? this.buckets.find(isAsked);
    if (method === "GET") return !bucket || bucket.toMiss-- > 0 ? [404] : [200, bucket];
    if (method === "POST") {
      const same = this.buckets.find((it) => token && it.token === token);
      if (same) return same.size === size ? [200, same] : [400];
      if (bucket && this.hasUniqueNames) return [409];
      return [201, this.add({ name, size, tag, token, phase: this.firstPhase, toMiss: this.readsToMiss })];
    }
    if (!bucket) return [404];
    if (method === "PUT" && !this.ignoresUpdates) bucket.size = size;
    if (method === "DELETE" && this.firstPhase === "busy") bucket.phase = "busy";
    else if (method === "DELETE") this.buckets = this.buckets.filter((it) => it !== bucket);
    return [200, {}];
  }
}

async function serve(provider, onFinished) {
  const server = http.createServer(async (request, reply) => {
    const { method, ...body } = await json(request);
    const trouble = provider.trouble(method, body);
    if (trouble === "down") return reply.writeHead(503).end("{}");
    if (trouble === "refuse") return reply.writeHead(422).end("{}");
    if (trouble && trouble !== "lose-reply") return reply.writeHead(429, { "retry-after": trouble }).end("{}");
    const [code, answer = {}] = provider.answer(method, body);
    return trouble ? request.socket.destroy() : reply.writeHead(code).end(JSON.stringify(answer));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Gives the provider, and the external that a user would write for it. A concurrent test gives its own hook. */
export async function startProvider(foundBy, options = {}, onFinished = onTestFinished) {
  const provider = new Provider({ hasUniqueNames: foundBy === "key" });
  const url = await serve(provider, onFinished);
  async function ask(method, { key, id, mark, signal }, more) {
    const identity = { key: {}, mark: { tag: mark }, id: { id, token: options.repeatable && mark } }[foundBy];
    const body = JSON.stringify({ method, name: key, ...identity, ...more });
    const reply = await fetch(url, { method: "POST", body, signal });
    const answer = await reply.json();
    if (reply.ok || (reply.status === 404 && method === "GET")) return reply.ok ? answer : undefined;
    if (reply.status === 422) throw new TerminalError("the provider refuses that");
    throw Object.assign(new Error(`HTTP ${reply.status}`), {
      status: reply.status,
      retryAfter: reply.headers.get("retry-after"),
    });
  }
  const Bucket = defineExternal({
    name: "bucket",
    foundBy,
    key: ({ name }) => name,
    async find(call) {
      const bucket = await ask("GET", call);
      const id = foundBy === "key" ? undefined : bucket?.id;
      return bucket && { state: { size: bucket.size, phase: bucket.phase }, id, mark: bucket.tag };
    },
    create: async ({ size }, call) => ({ id: (await ask("POST", call, { size })).id }),
    update: ({ size }, call) => ask("PUT", call, { size }),
    delete: (call) => ask("DELETE", call),
    isReady: ({ phase }) => phase === "ready",
    ...options,
  });
  return { provider, Bucket };
}

/** The ways to find a thing under which no create is ever left to a person. */
export const SURE_WAYS = [
  ["key", {}],
  ["mark", {}],
  ["id", { repeatable: true }],
];
