import { resolve } from "node:path";
import { deferred } from "../../runtime/core/async.js";
import { InputError } from "../../tooling/manifest/input-error.js";
import { DevCluster } from "../dev/dev-cluster.js";
import { crdPaths, DevLoop, ownCrds } from "../dev/dev-loop.js";
import { STOP_SIGNALS } from "../dev/protocol.js";
import { loadConfig } from "../../generator/project/config.js";
import { generate } from "../../generator/project/generate.js";
import { exists } from "../../generator/project/stale.js";
import type { Terminal } from "../terminal.js";

const SAME_INTERRUPT_MS = 500;

export interface DevFlags {
  readonly only?: string[];
  readonly context?: string;
  readonly kubeconfig?: string;
}

function shellWord(word: string): string {
  return /^[\w./:@=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

export async function devCommand(flags: DevFlags, terminal: Terminal): Promise<void> {
  if (flags.kubeconfig !== undefined && flags.context === undefined) {
    throw new InputError("A real cluster is used only with an explicit --context.");
  }
  const root = resolve(".");
  const config = await loadConfig(root);
  terminal.print(
    flags.context === undefined
      ? "Starting a throwaway control plane..."
      : `Using the context ${flags.context}. The CRDs will stay installed.`,
  );
  await generate({ root, inputs: [], reporter: terminal });
  const crds = await ownCrds(root, config);
  // Until here Ctrl-C ends the process at once, and the control plane's watchdog cleans up.
  const cluster = await DevCluster.open(crdPaths(root, config), flags);
  const interrupted = deferred();
  for (const signal of STOP_SIGNALS) process.on(signal, () => interrupted.resolve());

  const { kubeconfig, kubectl } = cluster.backend;
  if (kubeconfig) terminal.print(`\nKubeconfig: ${kubeconfig}`);
  if (kubeconfig && flags.context === undefined) {
    terminal.print(`For explain and preview: --kubeconfig ${shellWord(kubeconfig)} --context kubewright`);
  }
  const hint = `Try: ${kubectl.map(shellWord).join(" ")} ${exists(root, "samples") ? "apply -f samples/" : "get namespaces"}\n`;
  const loop = new DevLoop(root, { config, crds }, cluster, flags.only ?? [], terminal, hint);
  await interrupted.promise;
  const impatient = new AbortController();
  // npx passes the terminal's Ctrl-C on, so the first one can arrive twice.
  setTimeout(() => process.once("SIGINT", () => impatient.abort()), SAME_INTERRUPT_MS).unref();
  await loop.close(impatient.signal).finally(() => cluster.close());
  terminal.print("\nStopped.");
}
