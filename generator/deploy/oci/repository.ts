import { InputError } from "../../../runtime/manifest/input-error.js";
import { type Blob, blobPath, type Image, MEDIA, verified } from "./model.js";
import type { Reference } from "./reference.js";
import { RegistryHttp, type RegistryReply } from "./registry-http.js";

const ACCEPT = [MEDIA.index, MEDIA.manifest, MEDIA.dockerIndex, MEDIA.dockerManifest].join(", ");

function detailOf({ code, body }: RegistryReply): string {
  try {
    return `${code} ${(JSON.parse(body.toString()) as { errors: { message: string }[] }).errors.map(({ message }) => message).join("; ")}`;
  } catch {
    return String(code);
  }
}

/** One repository of a registry. */
export class Repository {
  /** `<host>/<path>` */
  readonly name: string;
  readonly #path: string;
  readonly #http: RegistryHttp;

  constructor({ host, path }: Reference, env?: NodeJS.ProcessEnv) {
    this.name = `${host}/${path}`;
    this.#path = path;
    this.#http = new RegistryHttp(host, env);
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

  /** Returns whether its bytes had to be sent. */
  async #pushBlob(blob: Blob): Promise<boolean> {
    const scopes = [this.#scope("pull,push")];
    if ((await this.#http.request(this.#blobUrl(blob.digest), scopes, { method: "HEAD" })).code === 200) return false;
    const uploads = `/v2/${this.#path}/blobs/uploads/`;
    const prefix = `${this.#http.host}/`;
    const from = blob.origin?.startsWith(prefix) ? blob.origin.slice(prefix.length) : undefined;
    const mount = from && `${uploads}?${new URLSearchParams({ mount: blob.digest, from }).toString()}`;
    let opened = mount
      ? await this.#http.request(mount, [...scopes, `repository:${from}:pull`], { method: "POST" })
      : undefined;
    if (opened?.code === 201) return false;
    if (opened?.code !== 202) opened = await this.#http.request(uploads, scopes, { method: "POST" });
    this.#expect(opened, [202], "push to");

    const location = new URL(opened.headers.get("location") ?? "", opened.url);
    // Its query may be signed, so it is kept to the byte.
    location.search += `${location.search ? "&" : ""}digest=${encodeURIComponent(blob.digest)}`;
    const request = { method: "PUT", headers: { "content-type": "application/octet-stream" }, body: await blob.read() };
    this.#expect(await this.#http.request(location, scopes, request), [200, 201, 204], "push to");
    return true;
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

  #expect(reply: RegistryReply, codes: readonly number[], action: string): void {
    if (codes.includes(reply.code)) return;
    const fix =
      reply.code === 401 || reply.code === 403
        ? `Log in with an account that may: docker login ${this.#http.host}`
        : "Check the name.";
    throw new InputError(`Cannot ${action} ${this.name}: the registry answered ${detailOf(reply)}. ${fix}`);
  }
}
