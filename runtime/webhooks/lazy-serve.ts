import type { Webhook } from "../operator/webhooks.js";

/** Tests and `manifests` load a webhook without its server. */
export const serve: Webhook["serve"] = async (...args) => (await import("./serve.js")).serveInCluster(...args);
