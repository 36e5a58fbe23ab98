// Reviews go straight to each contestant, over ten pooled HTTP/1.1 connections, as an API server sends them to a Service.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { Agent, request } from "node:https";
import { generate } from "../generator/project/generate.js";
import { issueAuthority, issueLeaf } from "../runtime/core/x509/issue.js";
import { Secret } from "../runtime/resource/kinds.generated.js";
import { freePort } from "../tooling/control-plane/control-plane.js";
import { untilNothingPending } from "../tooling/control-plane/wait.js";
import { withAuthorities } from "../runtime/webhooks/certificates/authorities.js";
import { emptied } from "./commands.js";
import { chosen, Contestant, GO, OURS } from "./contestants.js";
import { Figures, rounds, SCRATCH } from "./figures.js";
import { forEachIndex, Item, newItem, withBareCluster } from "./items.js";

const COUNT = 10_000;
const HOST = "bench-webhooks.default.svc";

interface Call {
  readonly path: string;
  readonly review: object;
  /** A right answer holds it. */
  readonly expected: string;
}

/** `object` is as the server stored it. Every other one goes to the mutator. */
function admission(object: object, index: number): Call {
  const kind = { group: "bench.kubewright.dev", version: "v1", kind: "Item" };
  const userInfo = { username: "admin", groups: ["system:authenticated"] };
  const request = {
    uid: randomUUID(),
    kind,
    requestKind: kind,
    namespace: "default",
    operation: "CREATE",
    userInfo,
    object,
  };
  const review = { apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", request };
  return index % 2
    ? { path: "/mutate/item", review, expected: '"JSONPatch"' }
    : { path: "/validate/item", review, expected: '"allowed":true' };
}

function conversion(object: object): Call {
  const request = { uid: randomUUID(), desiredAPIVersion: "bench.kubewright.dev/v2", objects: [object] };
  const review = { apiVersion: "apiextensions.k8s.io/v1", kind: "ConversionReview", request };
  return { path: "/convert/items.bench.kubewright.dev", review, expected: '"serial":1' };
}

async function send(agent: Agent, port: number, { path, review, expected }: Call): Promise<void> {
  const options = { agent, host: "127.0.0.1", servername: HOST, port, path, method: "POST" };
  const sent = request({ ...options, headers: { "content-type": "application/json" } }).end(JSON.stringify(review));
  const [reply] = (await once(sent, "response")) as [IncomingMessage];
  const text = (await reply.toArray()).join("");
  if (!text.includes(expected)) throw new Error(`${path} answered: ${text.slice(0, 300)}`);
}

export async function webhooksSuite(): Promise<void> {
  await generate({
    root: "bench/webhooks",
    inputs: [],
    typesOnly: true,
    reporter: { warn: console.error, progress: () => undefined },
  });
  const validity = { nowMs: Date.now(), lifetimeMs: 3650 * 86_400_000 };
  const current = issueAuthority(validity);
  const { cert, key } = issueLeaf(current, [HOST], validity);
  const certificates = emptied(`${SCRATCH}/certificates`);
  writeFileSync(`${certificates}/tls.crt`, cert);
  writeFileSync(`${certificates}/tls.key`, key);

  await withBareCluster(async ({ client, handle }) => {
    await client.create(Secret, { metadata: { name: "bench-webhooks" }, data: withAuthorities({}, { current }) });
    const objects = await Promise.all(
      Array.from({ length: 100 }, (_, index) => client.create(Item, newItem(`item-${index}`))),
    );
    for (const [title, callFor] of Object.entries({ conversions: conversion, admissions: admission })) {
      const figures = new Figures();
      await rounds(chosen([OURS, GO]), async (name) => {
        const [port, agent] = [await freePort(), new Agent({ keepAlive: true, maxSockets: 10, ca: current.cert })];
        const env = {
          KUBEWRIGHT_WEBHOOK_PORT: `${port}`,
          KUBEWRIGHT_GRACE_PERIOD_MS: "0",
          BENCH_CERTIFICATES: certificates,
        };
        const contestant = await Contestant.start(name, "webhooks", handle.endpoint, { env });
        const call = (index: number): Promise<void> =>
          send(agent, port, callFor(objects[index % objects.length] ?? {}, index));
        await untilNothingPending(
          "Not serving",
          () =>
            call(0).then(
              () => [],
              (error) => [String(error)],
            ),
          { timeoutMs: 30_000, intervalMs: 200 },
        );
        await forEachIndex(COUNT, call);
        figures.add(name, contestant.usage());
        agent.destroy();
        await contestant.stop();
      });
      figures.print(`10,000 ${title}`, OURS);
    }
  });
}
