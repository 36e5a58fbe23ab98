import { InputError } from "../../../tooling/manifest/input-error.js";
import { type Blob, blobPath, type Image, MEDIA, verified } from "./model.js";
import type { Reference } from "./reference.js";
import { type AnsweredReply, RegistryHttp } from "./registry-http.js";
import { keepUnreachable, type Outcome, type RegistryOptions, UnreachableError } from "./registry-transport.js";

const ACCEPT = [MEDIA.index, MEDIA.manifest, MEDIA.dockerIndex, MEDIA.dockerManifest].join(", ");
const MAX_UPLOAD_TRIES = 5;

/** A registry answers 404 or 416 for an upload that it has lost, or of which it holds a part. */
function isBrokenOff(outcome: Outcome): boolean {
  return outcome instanceof UnreachableError || outcome.code >= 500 || [404, 416].includes(outcome.code);
}

/** One repository of a registry. */
export class Repository {
  /** `<host>/<path>` */
  readonly name: string;
  readonly #path: string;
  readonly #http: RegistryHttp;

  constructor(reference: Reference, options: RegistryOptions = {}) {
    this.name = `${reference.host}/${reference.path}`;
    this.#path = reference.path;
    this.#http = new RegistryHttp(reference, options);
  }

  /** By tag or digest. */
  async manifest(version: string): Promise<Buffer> {
    const pinned = version.includes(":");
    if (pinned) blobPath(version);
    const reply = await this.#http.request(`/v2/${this.#path}/manifests/${version}`, [this.#scope("pull")], {
      headers: { accept: ACCEPT },
    });
    this.#expect(reply, [200], `read ${version} of`);
    return pinned ? verified(reply.body, version) : reply.body;
  }

  async blob(digest: string): Promise<Buffer> {
    const reply = await this.#http.request(this.#blobUrl(digest), [this.#scope("pull")]);
    this.#expect(reply, [200], "read a layer of");
    return verified(reply.body, digest);
  }

  /** The tag moves last, so it never names an image that is incomplete. */
  async push(
    { root, platforms }: Image,
    tag: string,
    progress: (message: string) => void,
  ): Promise<{ sent: number; present: number }> {
    const blobs = [
      ...new Map(
        platforms.flatMap(({ layers, config }) => [...layers, config]).map((blob) => [blob.digest, blob]),
      ).values(),
    ];
    let sent = 0;
    for (const [index, blob] of blobs.entries()) {
      progress(`Pushing ${this.name}: blob ${index + 1} of ${blobs.length}, ${(blob.size / 1e6).toFixed(1)} MB`);
      if (await this.#pushBlob(blob)) sent++;
    }
    for (const { manifest } of platforms) if (manifest !== root) await this.#pushManifest(manifest, manifest.digest);
    await this.#pushManifest(root, tag);
    return { sent, present: blobs.length - sent };
  }

  /** Returns whether its bytes had to be sent. An upload that breaks off is spoilt, so the next try opens a new one. */
  async #pushBlob(blob: Blob): Promise<boolean> {
    const scopes = [this.#scope("pull,push")];
    const headers = { "content-type": "application/octet-stream" };
    for (let tries = 1; ; tries++) {
      const location = await this.#openUpload(blob, scopes);
      if (!location) return tries > 1;
      const request = { method: "PUT", headers, body: await blob.read(), isUpload: true };
      const outcome = await this.#http.request(location, scopes, request).catch(keepUnreachable);
      const mayRestart = isBrokenOff(outcome) && tries < MAX_UPLOAD_TRIES;
      if (mayRestart && (await this.#http.transport.waitToRetry(outcome, tries))) continue;
      if (outcome instanceof UnreachableError) throw outcome;
      this.#expect(outcome, [200, 201, 204], "push to");
      return true;
    }
  }

  /** Where to send the blob, unless the registry has it or can mount it. */
  async #openUpload(blob: Blob, scopes: readonly string[]): Promise<URL | undefined> {
    if ((await this.#http.request(this.#blobUrl(blob.digest), scopes, { method: "HEAD" })).code === 200) {
      return undefined;
    }
    const uploads = `/v2/${this.#path}/blobs/uploads/`;
    const prefix = `${this.#http.host}/`;
    const from = blob.origin?.startsWith(prefix) ? blob.origin.slice(prefix.length) : undefined;
    const mount = from && `${uploads}?${new URLSearchParams({ mount: blob.digest, from }).toString()}`;
    let opened = mount
      ? await this.#http.request(mount, [...scopes, `repository:${from}:pull`], { method: "POST" })
      : undefined;
    if (opened?.code === 201) return undefined;
    if (opened?.code !== 202) opened = await this.#http.request(uploads, scopes, { method: "POST" });
    this.#expect(opened, [202], "push to");

    const location = new URL(opened.headers.get("location") ?? "", opened.url);
    // Its query may be signed, so it is kept to the byte.
    location.search += `${location.search ? "&" : ""}digest=${encodeURIComponent(blob.digest)}`;
    return location;
  }

  async #pushManifest(manifest: Blob, version: string): Promise<void> {
    const request = { method: "PUT", headers: { "content-type": manifest.mediaType }, body: await manifest.read() };
    this.#expect(
      await this.#http.request(`/v2/${this.#path}/manifests/${version}`, [this.#scope("pull,push")], request),
      [200, 201],
      "push to",
    );
  }

  #blobUrl(digest: string): string {
    blobPath(digest);
    return `/v2/${this.#path}/blobs/${digest}`;
  }

  #scope(actions: string): string {
    return `repository:${this.#path}:${actions}`;
  }

  #expect(reply: AnsweredReply, codes: readonly number[], action: "push to" | `read ${string}`): void {
    if (codes.includes(reply.code)) return;
    const fix = this.#fixFor((reply.refusal ?? reply).code, action === "push to");
    throw new InputError(`Cannot ${action} ${this.name}: ${this.#http.explain(reply)}. ${fix}`);
  }

  #fixFor(code: number, isPush: boolean): string {
    if (code === 429 || code >= 500) return "Try again later.";
    const missing = isPush ? "Some registries need the repository to be made first. " : "";
    if (code === 401 || code === 403) {
      return `${missing}Log in with an account that may: docker login ${this.#http.host}`;
    }
    return `${missing}Check the name.`;
  }
}
