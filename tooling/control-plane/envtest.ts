import { createHash } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import { extract } from "tar-stream";
import { proxiedFetch } from "../net/proxied-fetch.js";
import { messageOf } from "../../runtime/core/errors.js";
import { parseObjects } from "../manifest/parse.js";

const INDEX_URL = "https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml";
const DOWNLOAD_TIMEOUT_MS = 600_000;

export type Machine = Pick<NodeJS.Process, "platform" | "arch">;

type Releases = Record<string, Record<string, { readonly hash: string; readonly selfLink: string } | undefined>>;

async function download(url: string, env: NodeJS.ProcessEnv): Promise<Buffer> {
  try {
    const response = await proxiedFetch(url, { signal: AbortSignal.timeout(DOWNLOAD_TIMEOUT_MS) }, env);
    if (!response.ok) throw new Error(`status ${response.status}`);
    return Buffer.from(await response.arrayBuffer());
  } catch (error) {
    throw new Error(`cannot download ${url}: ${messageOf((error as Error).cause ?? error)}`, { cause: error });
  }
}

/** Unpacks the newest envtest release of a Kubernetes minor version into `folder`, after checking its SHA-512. */
export async function downloadEnvtest(
  minor: string,
  folder: string,
  env: NodeJS.ProcessEnv,
  machine: Machine,
): Promise<void> {
  const indexUrl = env.KUBEWRIGHT_ENVTEST_INDEX || INDEX_URL;
  const platform = `${machine.platform === "win32" ? "windows" : machine.platform}-${machine.arch === "x64" ? "amd64" : machine.arch}`;
  const releases = (parseObjects((await download(indexUrl, env)).toString(), indexUrl)[0]?.releases ?? {}) as Releases;
  const release = Object.keys(releases)
    .filter((version) => version.startsWith(`v${minor}.`) && !version.includes("-"))
    .sort((a, b) => b.localeCompare(a, "en", { numeric: true }))
    .map((version) => releases[version]?.[`envtest-${version}-${platform}.tar.gz`])
    .find(Boolean);
  if (!release) throw new Error(`${indexUrl} lists no envtest ${minor} for ${platform}`);

  const archive = await download(release.selfLink, env);
  if (createHash("sha512").update(archive).digest("hex") !== release.hash) {
    throw new Error(`${release.selfLink} does not match its checksum, so it was discarded`);
  }
  const entries = extract();
  entries.end(gunzipSync(archive));
  for await (const entry of entries) {
    const contents = await buffer(entry);
    const name = basename(entry.header.name);
    if (entry.header.type === "file" && /^(etcd|kube-apiserver|kubectl)(\.exe)?$/.test(name)) {
      await writeFile(join(folder, name), contents, { mode: 0o755 });
    }
  }
}
