import { Argument, Command, Option } from "commander";
import { SETTINGS } from "../runtime/operator/settings.js";
import type { BuildOptions } from "./deploy/build.js";
import type { ClusterFlags } from "./preview/open-project.js";
import { OWN_PACKAGE } from "../generator/project/own-package.js";
import type { DevFlags } from "./commands/dev.js";
import type { DiffFlags } from "./commands/diff.js";
import type { GenerateFlags } from "./commands/generate.js";
import type { ManifestsFlags } from "./commands/manifests.js";
import type { MigrateFlags } from "./commands/migrate.js";
import type { PreviewFlags } from "./commands/preview.js";
import { Terminal } from "./terminal.js";
import type { UninstallFlags } from "./commands/uninstall.js";
import type { ValidateFlags } from "./commands/validate.js";

const terminal = new Terminal();
const program = new Command("kubewright")
  .description("Turns CRD YAML into a Kubernetes operator in TypeScript.")
  .version(OWN_PACKAGE.version)
  .showHelpAfterError("Add --help for the usage.");

const commaList = (text: string, earlier: string[] = []): string[] => [...earlier, ...text.split(",")];
const only = (): Option =>
  new Option("--only <names>", "just these controllers, or webhooks, separated by commas").argParser(commaList);
const format = (): Option =>
  new Option("--format <format>", "text for people, or json for programs").choices(["text", "json"]).default("text");

program
  .command("generate")
  .description("write typed classes, and once, a reconciler stub per CRD with a project around them")
  .argument("[inputs...]", "files, folders, or - for standard input (default: the config's crds)")
  .option("--out <dir>", "the project's folder", ".")
  .option("--types-only", "write only src/generated")
  .option("--check", "write nothing; list what is stale and exit with 1")
  .option("--from-cluster [names...]", "read the CRDs that a cluster has: those named, or all")
  .option("--kubeconfig <path>", "for --from-cluster")
  .option("--context <name>", "for --from-cluster")
  .action(async (inputs: string[], flags: GenerateFlags) =>
    (await import("./commands/generate.js")).generateCommand(inputs, flags, terminal),
  );

program
  .command("add")
  .description("write a webhook's stub and its test, or add the spoke that a conversion lacks")
  .addArgument(new Argument("<what>").choices(["admission", "conversion"]))
  .argument("<kind>", "one of the project's kinds, or for admission a built-in one")
  .action(async (what: "admission" | "conversion", kind: string) =>
    (await import("./commands/add.js")).addCommand(what, kind, terminal),
  );

const repeated = (path: string, earlier: string[] = []): string[] => [...earlier, path];

program
  .command("validate")
  .description("check resources as an API server would, with no cluster")
  .argument("<paths...>", "files, folders, or - for standard input")
  .option("--crds <path>", "a file or folder of CRDs; may be repeated (default: the project's)", repeated)
  .option("--old <path>", "the resources as they are now, so that each is checked as an update", repeated)
  .addOption(format())
  .action(async (paths: string[], flags: ValidateFlags) =>
    (await import("./commands/validate.js")).validateCommand(paths, flags, terminal),
  );

program
  .command("diff")
  .description("compare two releases of CRDs, and exit with 1 on a breaking change")
  .argument("[old]", "a file, a folder, - for standard input, or git:REF")
  .argument("[new]", "the same (default: the config's crds)")
  .addOption(format())
  .option("--from-cluster", "take the old CRDs from a cluster, and give only the new")
  .option("--kubeconfig <path>", "for --from-cluster")
  .option("--context <name>", "for --from-cluster")
  .action(async (first: string | undefined, second: string | undefined, flags: DiffFlags) =>
    (await import("./commands/diff.js")).diffCommand(first, second, flags, terminal),
  );

const run = program
  .command("run")
  .description("run the controllers against a cluster, as the image would")
  .addOption(only().env("KUBEWRIGHT_ONLY"));
const settings = Object.entries(SETTINGS).map(([name, [value, help]]) => new Option(`--${name} <${value}>`, help));
for (const option of settings) run.addOption(option);
run.action(async (flags: Record<string, string> & { only?: string[] }) => {
  const given = Object.fromEntries(settings.map((option) => [option.name(), flags[option.attributeName()]]));
  await (await import("./commands/run.js")).runCommand(flags.only, given);
});

program
  .command("dev")
  .description("run the controllers against a throwaway control plane, and restart them on save")
  .addOption(only())
  .option("--context <name>", "use this real cluster instead")
  .option("--kubeconfig <path>", "for --context")
  .action(async (flags: DevFlags) => (await import("./commands/dev.js")).devCommand(flags, terminal));

/** A command that runs the project's code against a live cluster, and writes nothing. */
const previewingCommand = (name: string): Command =>
  program
    .command(name)
    .requiredOption("--context <name>", "the cluster")
    .option("--kubeconfig <path>", "for --context")
    .option("--allow-side-effects", "let the project's code open connections and start processes");

previewingCommand("preview")
  .description("show what these controllers would change in a cluster, with every write a dry run")
  .option("-n, --namespace <name>", "only the resources here (default: all that the operator watches)")
  .addOption(only())
  .option("--exit-code", "exit with 2 if there are changes")
  .addOption(format())
  .action(async (flags: PreviewFlags) => (await import("./commands/preview.js")).previewCommand(flags, terminal));

previewingCommand("explain")
  .description("say why one resource is as it is")
  .argument("<kind/name>", "such as webapp/shop")
  .option("-n, --namespace <name>", "default: the context's")
  .action(async (subject: string, flags: ClusterFlags) =>
    (await import("./commands/explain.js")).explainCommand(subject, flags, terminal),
  );

program
  .command("build")
  .description("build one image per controller, with no Docker")
  .addOption(only())
  .option("--combined", "one image for all controllers")
  .option("--base <ref>", "a registry reference or oci:DIR (default: distroless Node 24, non-root)")
  .option("--platform <platforms...>", "default: linux/amd64 and linux/arm64", commaList)
  .option("--out <dir>", "write <controller>.tar here (default: dist, unless pushing)")
  .option("--push <repository>", "push <repository>/<controller>, with Docker's or Podman's credentials")
  .option("--insecure-registry <hosts>", "allow plain HTTP or an unchecked certificate for these hosts", commaList)
  .action(async (flags: BuildOptions) => (await import("./commands/build.js")).buildCommand(flags, terminal));

program
  .command("bundle")
  .description("write all controllers, and the packages that they need, for the Dockerfile's image")
  .argument("<dir>", "a new or empty folder")
  .action(async (folder: string) => (await import("./commands/bundle.js")).bundleCommand(folder, terminal));

program
  .command("manifests")
  .description("print the CRDs, least-privilege RBAC and a Deployment per controller")
  .addOption(only())
  .option("--combined", "one Deployment for all controllers")
  .option("--out <dir>", "write a kustomize base instead")
  .option("--helm <dir>", "write a Helm chart instead")
  .option("--namespace <name>", "where the operator runs (default: the config's, or <name>-system)")
  // Commander would take it for the opposite of --namespace, and the two go together.
  .addOption(
    Object.assign(new Option("--no-namespace", "leave out the Namespace itself"), {
      attributeName: () => "withNamespace",
    }),
  )
  .option("--no-crds", "leave out the CRDs")
  .action(async (flags: ManifestsFlags) => (await import("./commands/manifests.js")).manifestsCommand(flags, terminal));

program
  .command("migrate")
  .description("store every object in its CRD's storage version, so that older versions can be removed")
  .argument("[crds...]", "names of CRDs, or kinds (default: the config's crds)")
  .requiredOption("--context <name>", "the cluster to migrate")
  .option("--kubeconfig <path>", "for --context")
  .option("--dry-run", "have the server check every write, and store none")
  .action(async (crds: string[], flags: MigrateFlags) =>
    (await import("./commands/migrate.js")).migrateCommand(crds, flags, terminal),
  );

program
  .command("uninstall")
  .description("remove what the plain manifests installed, unless something still needs the operator")
  .requiredOption("--context <name>", "the cluster")
  .option("--kubeconfig <path>", "for --context")
  .option("--namespace <name>", "as given to manifests")
  .option("--combined", "as given to manifests")
  .addOption(
    new Option("--delete-resources", "first delete the resources of the project's kinds").conflicts("keepCrds"),
  )
  .option("--keep-crds", "leave the CRDs and their resources")
  .option("--dry-run", "list what would be deleted")
  .option("--timeout <seconds>", "for each wait", "300")
  .action(async (flags: UninstallFlags) => (await import("./commands/uninstall.js")).uninstallCommand(flags, terminal));

let hasFinished = false;
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  // A reader such as `head` may close the pipe early. That is no failure, unless it cuts the work short.
  const hasReaderLeft = error.code === "EPIPE";
  if (!hasReaderLeft) terminal.error(`Cannot write to standard output: ${error.message}`);
  if (!hasReaderLeft || !hasFinished) process.exitCode = 1;
  process.exit();
});
try {
  await program.parseAsync();
  hasFinished = true;
} catch (error) {
  terminal.error(
    error instanceof Error ? (process.env.KUBEWRIGHT_DEBUG && error.stack) || error.message : String(error),
  );
  process.exitCode = 1;
} finally {
  terminal.clearProgress();
}
// The user's modules may have left a timer or a socket open when they loaded.
terminal.whenFlushed(() => setTimeout(() => process.exit(), 200).unref());
