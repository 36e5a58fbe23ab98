// Which package manager a project uses, and how each one is told what to do.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Toolchain } from "../emit/scaffold.js";
import { findInstaller, foldersUpFrom, readJson } from "./own-package.js";

export interface PackageManager extends Toolchain {
  readonly addDevDependency: string;
  /** The file without which it cannot install a project. `fix` gives a file of the user's the same `setting`. */
  readonly settings?: {
    readonly file: string;
    readonly template: string;
    readonly setting: RegExp;
    readonly fix: string;
  };
  /** Without this file, it takes a new project for a part of the one in a folder above. */
  readonly rootMark?: string;
}

const NPM: PackageManager = {
  install: "npm install",
  run: "npm run",
  exec: "npx",
  addDevDependency: "npm install --save-dev",
  installInImage: "npm ci --omit=dev",
  onlyForInstall: "node_modules",
};

function pnpm(version = "12"): PackageManager {
  const settings = {
    file: "pnpm-workspace.yaml",
    template: "pnpm-workspace.yaml",
    setting: /\besbuild["']?(: (true|false)|\s*$)/m,
    fix: "pnpm approve-builds",
  };
  return {
    install: "pnpm install",
    run: "pnpm run",
    exec: "pnpm exec",
    addDevDependency: "pnpm add --save-dev",
    installInImage: `npx --yes --package=pnpm@${version} pnpm install --prod --frozen-lockfile`,
    onlyForInstall: "node_modules",
    // Before version 10, pnpm runs every build script, and refuses a settings file that lists no packages.
    ...(parseInt(version) >= 10 && { settings }),
  };
}

function yarn(version: string): PackageManager {
  const commands = { install: "yarn install", run: "yarn run", exec: "yarn", addDevDependency: "yarn add --dev" };
  // Yarn's settings can hold a registry's token, which must not reach the image.
  if (parseInt(version) < 2) {
    const installInImage = `npx --yes --package=yarn@${version} yarn install --production --frozen-lockfile`;
    return { ...commands, installInImage, onlyForInstall: "node_modules .yarnrc" };
  }
  return {
    ...commands,
    installInImage: `npx --yes --package=@yarnpkg/cli-dist@${version} yarn install --immutable`,
    onlyForInstall: "node_modules .yarn .yarnrc.yml",
    rootMark: "yarn.lock",
    settings: {
      file: ".yarnrc.yml",
      template: "yarnrc.yml",
      setting: /^nodeLinker: ["']?(node-modules|pnpm)/m,
      fix: "yarn config set nodeLinker node-modules",
    },
  };
}

/** Takes `pnpm@10.1.0` as in package.json, and `pnpm/10.1.0` as in a user agent. */
function named(text: unknown): PackageManager | undefined {
  const [, name, version = ""] = /^(npm|pnpm|yarn)[@/](\d+\.\d+\.\d+(?:-[\w.]+)?)/.exec(String(text)) ?? [];
  if (!name) return undefined;
  return name === "npm" ? NPM : name === "pnpm" ? pnpm(version) : yarn(version);
}

function usedIn(folder: string, userAgent: string): PackageManager | undefined {
  const declared = named(readJson<{ packageManager?: unknown }>(join(folder, "package.json"))?.packageManager);
  if (declared) return declared;
  const has = (file: string): boolean => existsSync(join(folder, file));
  // A lock file names no version, but the program that started this command does.
  const running = (name: string): PackageManager | undefined =>
    userAgent.startsWith(name) ? named(userAgent) : undefined;
  if (has("pnpm-lock.yaml")) return running("pnpm/") ?? pnpm();
  if (has("yarn.lock")) {
    return running("yarn/") ?? yarn(/^__metadata:/m.test(readFileSync(join(folder, "yarn.lock"), "utf8")) ? "4" : "1");
  }
  return has("package-lock.json") || has("npm-shrinkwrap.json") ? NPM : undefined;
}

function isWorkspace(folder: string): boolean {
  const settings = join(folder, "pnpm-workspace.yaml");
  if (existsSync(settings) && /^packages:/m.test(readFileSync(settings, "utf8"))) return true;
  return readJson<{ workspaces?: unknown }>(join(folder, "package.json"))?.workspaces !== undefined;
}

/**
 * The package manager of the project, or else of a workspace above it, with the folder that shows it.
 * A new project gets the one that installed kubewright.
 */
export function findPackageManager(root: string): PackageManager & { readonly folder?: string } {
  const userAgent = process.env.npm_config_user_agent ?? "";
  for (const folder of foldersUpFrom(root)) {
    const found = folder === root || isWorkspace(folder) ? usedIn(folder, userAgent) : undefined;
    if (found) return { ...found, folder };
  }
  const installer = findInstaller();
  return (installer && usedIn(installer.folder, userAgent)) ?? named(userAgent) ?? NPM;
}
