// Reads files as they were at a git ref, and leaves the work tree alone.
import { execFile } from "node:child_process";
import { existsSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, posix, resolve } from "node:path";
import { decode } from "../../tooling/manifest/decode.js";
import { InputError, show } from "../../tooling/manifest/input-error.js";
import { MAX_FILE_BYTES, tooLarge } from "../../tooling/manifest/limits.js";
import { parseObjects } from "../../tooling/manifest/parse.js";
import type { Reporter, Source } from "./read-crds.js";

const LINK_MODE = "120000";
const SUBMODULE_MODE = "160000";

interface Commit {
  /** As the user wrote it. */
  readonly ref: string;
  readonly id: string;
  /** The top of the work tree. */
  readonly top: string;
}

interface Entry {
  readonly mode: string;
  readonly id: string;
  readonly size: number;
  /** From the top of the work tree. */
  readonly path: string;
}

function git(folder: string, args: readonly string[], explain = (reason: string) => reason): Promise<Buffer> {
  // A hook sets these, and git would then take `folder` for the top of the work tree.
  const { GIT_DIR, GIT_WORK_TREE, ...env } = process.env;
  const options = { cwd: folder, env, encoding: "buffer", maxBuffer: MAX_FILE_BYTES, windowsHide: true } as const;
  return new Promise((done, fail) => {
    execFile("git", ["--literal-pathspecs", ...args], options, (error, stdout, stderr) => {
      if (!error) return done(stdout);
      if (error.code === "ENOENT") return fail(new InputError("git:REF needs git. Install it, or give a path."));
      fail(new InputError(explain(stderr.toString().trim() || error.message)));
    });
  });
}

/** The nearest folder that exists at or above `path`, and the way from there to `path`. */
function nearestFolder(path: string): { folder: string; rest: string } {
  const real = existsSync(path) ? realpathSync(path) : resolve(path);
  if (existsSync(real) && statSync(real).isDirectory()) return { folder: real, rest: "" };
  const { folder, rest } = nearestFolder(dirname(real));
  return { folder, rest: posix.join(rest, basename(real)) };
}

/** The commit in the repository that holds `path`, and that path from the repository's top. */
async function locate(ref: string, path: string): Promise<{ commit: Commit; inside: string }> {
  const { folder, rest } = nearestFolder(path);
  const places = await git(
    folder,
    ["rev-parse", "--show-cdup", "--show-prefix"],
    (reason) => `Cannot read ${path} at git:${ref}: ${reason}`,
  );
  const [up = "", prefix = ""] = places.toString().split("\n");
  const id = await git(
    folder,
    ["rev-parse", "--verify", "--quiet", "--end-of-options", `${ref}^{commit}`],
    () => `git has no commit ${show(ref)}. Check the name. In a shallow clone, fetch it first.`,
  );
  return { commit: { ref, id: id.toString().trim(), top: join(folder, up) }, inside: posix.join(prefix, rest, ".") };
}

async function entriesAt({ id, top }: Commit, path: string): Promise<Entry[]> {
  const listing = await git(top, ["ls-tree", "-r", "-l", "-z", id, "--", path]);
  return [...listing.toString().matchAll(/(\d+) \w+ (\w+) +(\S+)\t([^\0]*)\0/g)].map(
    ([, mode = "", id = "", size, path = ""]) => ({ mode, id, size: Number(size), path }),
  );
}

const nameOf = ({ ref }: Commit, { path }: Entry): string => `git:${ref}:${path}`;

function contentsOf(commit: Commit, entry: Entry): Promise<Buffer> {
  if (entry.size > MAX_FILE_BYTES) throw tooLarge(nameOf(commit, entry));
  return git(commit.top, ["cat-file", "blob", entry.id]);
}

/** The files that `findManifestFiles` would choose on disk. Undefined if the commit lacks `start`. */
async function manifestsAt(commit: Commit, start: string, reporter: Reporter): Promise<Entry[] | undefined> {
  const followed = new Set<string>();
  const visit = async (entries: readonly Entry[], base: string, isWanted: boolean): Promise<Entry[]> => {
    const found: Entry[] = [];
    for (const entry of entries) {
      const below = posix.relative(base, entry.path);
      if (below.split("/").some(isForeign)) continue;
      const isManifest = below === "" ? isWanted : /\.(ya?ml|json)$/i.test(below);
      if (entry.mode === SUBMODULE_MODE) reporter.warn(`${nameOf(commit, entry)} is a submodule, and was not read.`);
      else if (entry.mode === LINK_MODE) found.push(...(await follow(entry, isManifest)));
      else if (isManifest) found.push(entry);
    }
    return found;
  };
  const follow = async (link: Entry, isWanted: boolean): Promise<Entry[]> => {
    if (followed.has(link.path)) return [];
    followed.add(link.path);
    const written = (await contentsOf(commit, link)).toString();
    const target = posix.join(posix.dirname(link.path), written);
    const isOutside = posix.isAbsolute(written) || target.split("/")[0] === "..";
    const entries = isOutside ? [] : await entriesAt(commit, target);
    if (entries.length === 0) {
      reporter.warn(`${nameOf(commit, link)} links to nothing in that commit, and was not read.`);
    }
    return visit(entries, target, isWanted);
  };
  const entries = await entriesAt(commit, start);
  return entries.length > 0 ? visit(entries, start, true) : undefined;
}

function isForeign(name: string): boolean {
  return name.startsWith(".") || name === "node_modules" || /^(tsconfig.*|package(-lock)?)\.json$/.test(name);
}

/** The YAML and JSON files that `paths` had at `ref`. Undefined if none of the paths was there. */
export async function gitSources(
  ref: string,
  paths: readonly string[],
  reporter: Reporter,
): Promise<Source[] | undefined> {
  if (ref === "" || /^[-^]/.test(ref)) {
    throw new InputError(`${show(`git:${ref}`)} names no commit. Give a branch, tag or commit, such as git:main.`);
  }
  const found: Source[][] = [];
  for (const path of paths) {
    const { commit, inside } = await locate(ref, path);
    const entries = await manifestsAt(commit, inside, reporter);
    if (entries) found.push(entries.map((entry) => sourceOf(commit, entry, reporter)));
    else reporter.warn(`${path} is not in git:${ref}.`);
  }
  return found.length > 0 ? found.flat() : undefined;
}

function sourceOf(commit: Commit, entry: Entry, reporter: Reporter): Source {
  const name = nameOf(commit, entry);
  const warn = (message: string): void => reporter.warn(message);
  return {
    name,
    onDisk: true,
    read: async () => parseObjects(decode(await contentsOf(commit, entry), name), name, warn),
  };
}

/** The files below `folder` at `ref` whose paths pass `isWanted`, as text. Links are left out. */
export async function gitTexts(ref: string, folder: string, isWanted: (path: string) => boolean): Promise<string[]> {
  const { commit, inside } = await locate(ref, folder);
  const entries = (await entriesAt(commit, inside)).filter(
    ({ mode, path }) => mode !== LINK_MODE && mode !== SUBMODULE_MODE && isWanted(path),
  );
  const texts: string[] = [];
  for (const entry of entries) texts.push((await contentsOf(commit, entry)).toString());
  return texts;
}
