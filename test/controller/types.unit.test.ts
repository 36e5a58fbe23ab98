import { beforeAll, expect, test } from "vitest";
import { compile, generateFrom } from "../support/compile.js";
import { writeFiles } from "../support/files.js";

const widget = (body, options = "owns: [Service], reads: [ConfigMap]") =>
  `defineController(Widget, { ${options}, async reconcile(widget, ctx) { ${body} } });`;
const globe = (body) =>
  `defineController(Globe, { owns: [Service, Namespace], async reconcile(globe, ctx) { ${body} } });`;

const podUpdates = 'writes: [{ of: Pod, labelSelector: "a", verbs: ["update"] }, ConfigMap]';

const withThing = (body, options = "externals: [Thing], setup: ({ log }) => ({ port: 1, log })") =>
  `const Thing = defineExternal({ name: "thing", foundBy: "key", key: (want: { name: string }) => want.name,
    find: async ({ deps }: ExternalCall<{ port: number }>) => ({ state: { size: deps.port } }),
    create: (want, { deps }) => void [want.name, deps.port], delete: ({ state }) => state.size.toFixed(), isReady: ({ size }) => size > 0 });
  ${widget(body, options)}`;

const anyKind = 'dynamicKinds: { groups: "*" }';
const bundleHelper =
  "const helper = (ctx: Context<typeof Widget, { dynamicKinds: true }>) => ctx.applyAll([], { asOperator: true });";

const remote = (body, options = "owns: [Service], reads: [Secret]") =>
  widget(`const far = await ctx.cluster({ secret: "a" }); ${body}`, `remote: { ${options} }`);

const ACCEPTED = [
  withThing("").replace("void [want.name, deps.port]", "Promise.resolve({ name: want.name, port: deps.port })"),
  remote(
    'ctx.readyWhen(await far.apply(Service, {})); (await far.require(Secret, "a")).data?.a; await far.list(Service); far.keep(Service, "b");',
  ),
  remote("ctx.readyWhen(...(await far.applyAll([{}])));", `${anyKind}, servers: ["*.example.com"]`),
  widget(
    'const all = await ctx.applyAll([{}], { serviceAccount: "a", adopt: true }); const uid: string | undefined = all[0]?.metadata.uid; ctx.readyWhen(...all, widget); await ctx.prune({ namespaces: true, customResourceDefinitions: true });',
    'dynamicKinds: { groups: ["", "apps"], only: "serviceAccount" }',
  ),
  `${bundleHelper} ${widget("await helper(ctx);", `${anyKind}, finalize() {}`)}`,
  widget(
    'await ctx.apply(Service, { metadata: { namespace: "b" } }); ctx.keep(Service, { name: "a", namespace: "c" }); ctx.readyWhen(await ctx.apply(Globe, {}));',
    "owns: [{ of: Service, anyNamespace: true }, Globe]",
  ),
  withThing('const size: number = (await ctx.ensure(Thing, { name: "a" }, { as: "b" })).size + ctx.deps.port;'),
  withThing("", 'externals: [Thing], setup: () => ({ port: 1 }), finalize(_, ctx) { ctx.notReady("A", "b"); }'),
  `${withThing("await helper(ctx);")} const helper = (ctx: Context<typeof Widget, { externals: typeof Thing }>) => ctx.ensure(Thing, { name: "a" });`,
  widget(
    'const { generateSecret } = ctx; await generateSecret("a", "b", async () => "c"); await ctx.generateSecret("a", "b", () => "c");',
    "owns: [Secret, Service]",
  ),
  "defineController(Globe, { readyStatus: ({ reason }) => ({ note: reason }), reconcile() {} });",
  widget(
    'if (ctx.has(Globe)) await ctx.get(Globe, "a"); await ctx.apply(Terse, {}); for (const { metadata } of await ctx.children(Service)) await ctx.delete(Service, metadata); return Unchanged;',
    "owns: [Service, { of: Terse, optional: true }], reads: [{ of: Globe, optional: true }], runOnStatusChange: true",
  ),
  widget('await ctx.list(Pod); await ctx.update(Pod, "a", () => true); await ctx.delete(ConfigMap, "a");', podUpdates),
  widget(
    'const code: number = (await ctx.exec("a", ["ls"])).exitCode; const text: string = await ctx.logs({ name: "a" }); await ctx.status.flush();',
    'pods: ["exec", "logs"]',
  ),
  widget(
    'await ctx.apply(Secret, {}, { once: ["stringData.password", "data.tls.crt", ["metadata", "annotations", "a.b/c"]] }); await ctx.apply(StatefulSet, {}, { once: ["spec.replicas", "spec.volumeClaimTemplates"], recreate: "orphan", restartOn: [] }); await ctx.apply(Job, {}, { recreate: true }); await ctx.apply(CronJob, {}, { restartOn: [] }); await ctx.apply(Secret, {}, { once: ["a"].map((key) => `data.${key}` as const) });',
    "owns: [Secret, StatefulSet, Job, CronJob]",
  ),
  widget(
    "",
    "setup: ({ registry }) => ({ names: registry.getMetricsAsArray() }), teardown: ({ names }) => names.length",
  ),
  `const helper = (ctx: Context<typeof Widget, { writes: { of: typeof Pod; verbs: ["update"] }; pods: "exec" }>) => ctx.exec("a", ["ls"]); ${widget("await helper(ctx);", `${podUpdates}, pods: ["exec", "evict"]`)}`,
  "defineController<typeof Widget, typeof Service>(Widget, { owns: [Service], async reconcile(_, ctx) { await ctx.apply(Service, {}); } });",
  widget(
    'const map = await ctx.require(ConfigMap, "a"); const uid: string = map.metadata.uid; await ctx.get(Service, map.metadata); const size: number = widget.spec.size;',
  ),
  widget('ctx.status.set({ note: undefined }); ctx.status.setCondition({ type: "A", status: "True", reason: "B" });'),
  widget('await ctx.apply(Service, new Service({})); await ctx.apply(Service, await ctx.require(Service, "a"));'),
  widget(
    'await ctx.list(Secret, { filter: ({ metadata }) => metadata.name === "a" }); await ctx.get(ConfigMap, "a");',
    'reads: [Secret, { of: ConfigMap, labelSelector: "a" }]',
  ),
  widget('await ctx.update(ConfigMap, "a", (draft) => { draft.data = {}; });', "writes: [ConfigMap]"),
  widget("const port: number = ctx.deps.port;", "setup: async ({ signal }) => ({ port: 1 })"),
  widget(
    'return plan().check("a", () => 1).change("b", (n, step) => (n > 0 ? step.modified({ status: { note: "x" } }) : `${n}`)).check("c", (text) => text.length);',
  ),
  `const helper = (ctx: Context<typeof Widget, { owns: typeof Service }>) => ctx.apply(Service, {}); ${widget("await helper(ctx);")}`,
  globe(
    'await ctx.apply(Namespace, {}); await ctx.apply(Service, { metadata: { namespace: "a" } }); ctx.status.set({ note: "x" });',
  ),
  'declare const stored: Stored<typeof Widget>; const updater = new WidgetStatusUpdater(stored); updater.setCondition({ type: "A", status: "False", reason: "B" });',
];

const REFUSED = [
  [widget('await ctx.cluster({ secret: "a" });'), "add remote to the controller"],
  [remote("await far.apply(Secret, {});"), "declare this kind in remote.owns"],
  [remote('await far.get(Pod, "a");'), "declare this kind in remote.reads"],
  [remote("await far.applyAll([]);"), "add dynamicKinds to remote"],
  [remote('await far.applyAll([], { serviceAccount: "a" });', anyKind), "serviceAccount"],
  [remote("await ctx.apply(Service, {});"), "declare this kind in owns"],
  [remote("await ctx.cluster({ secret: widget.spec.text });"), "undefined"],
  [widget("await ctx.applyAll([], { asOperator: true });"), "add dynamicKinds to the controller"],
  [`${bundleHelper} ${widget("await helper(ctx);")}`, "applyAll"],
  [widget("await ctx.applyAll([]);", anyKind), "Expected 2 arguments"],
  [widget("await ctx.applyAll([], {});", anyKind), "Rights"],
  [widget("await ctx.applyAll([], { asOperator: false });", anyKind), "false"],
  [widget('await ctx.applyAll([], { asOperator: true, serviceAccount: "a" });', anyKind), "serviceAccount"],
  [widget("await ctx.applyAll([], { serviceAccount: widget.spec.text });", anyKind), "undefined"],
  [widget("await ctx.apply(Service, {});", anyKind), "declare this kind in owns"],
  [widget("", 'dynamicKinds: { groups: "apps" }'), '"apps"'],
  [widget("", 'dynamicKinds: { groups: "*", only: "tenant" }'), '"tenant"'],
  [`defineController(Widget, { ${anyKind}, reconcile() {}, finalize: (_, ctx) => void ctx.applyAll });`, "applyAll"],
  [withThing('await ctx.ensure(Thing, { name: "a" });', "setup: () => ({ port: 1 })"), "declare this in externals"],
  [withThing('await ctx.ensure(Thing, { nam: "a" });'), "'nam' does not exist"],
  [withThing("", 'externals: [Thing], setup: () => ({ port: "1" })'), "setup must return the deps"],
  [withThing("", "externals: [Thing]"), "setup must return the deps"],
  [widget('await ctx.generateSecret("a", "b", () => "c");'), /Secret/],
  ["defineController(Globe, { readyStatus: ({ ready }) => ({ note: ready }), reconcile() {} });", /note/],
  [widget('await ctx.delete(Pod, "a");', podUpdates), "declare this kind in writes, with the verb delete"],
  [widget("await ctx.create(Pod, {});", podUpdates), "declare this kind in writes, with the verb create"],
  [widget('await ctx.exec("a", ["ls"]);'), "add exec to the controller's pods"],
  [widget('await ctx.evict("a");', 'pods: ["exec"]'), "add evict to the controller's pods"],
  [widget("await ctx.children(ConfigMap);"), "declare this kind in owns"],
  [widget("ctx.has(Secret);"), "declare this kind in reads"],
  [widget('await ctx.apply(Service, {}, { once: ["spec.clusterIp"] });'), "spec has no field clusterIp"],
  [widget('await ctx.apply(Service, {}, { once: ["spec.ports.0"] });'), "ports is a list"],
  [widget('await ctx.apply(Service, {}, { once: [["spec", "tpye"]] });'), "spec has no field tpye"],
  [widget("await ctx.apply(Service, {}, { recreate: true });"), "recreate is only for a Job or a StatefulSet"],
  [widget("await ctx.apply(StatefulSet, {}, { recreate: true });", "owns: [StatefulSet]"), /"orphan"/],
  [widget('await ctx.apply(Job, {}, { recreate: "orphan" });', "owns: [Job]"), /boolean/],
  [widget("await ctx.apply(Service, {}, { restartOn: [] });"), "only for a kind with a pod template"],
  [widget("", 'pods: ["attach"]'), /"attach".*PodVerb/],
  [widget("", "concurency: 2"), "'concurency' does not exist"],
  [
    `const helper = (ctx: Context<typeof Widget, { writes: typeof Pod }>) => undefined; ${widget("helper(ctx);", podUpdates)}`,
    /Pod/,
  ],
  [`const helper = (ctx: Context<typeof Widget, { pods: "exec" }>) => undefined; ${widget("helper(ctx);")}`, /exec/],
  [widget("await ctx.apply(Deployment, {});"), "declare this kind in owns"],
  [widget("await ctx.apply(ConfigMap, {});"), "declare this kind in owns"],
  [widget('await ctx.get(Secret, "a");'), "declare this kind in reads"],
  [widget('await ctx.get(Secret, "a");', "owns: [], reads: []"), "declare this kind in reads"],
  [widget('await ctx.delete(ConfigMap, "a");'), "declare this kind in writes"],
  [widget('await ctx.updateWorkload(Deployment, "a", () => true);'), "declare this kind in workloads"],
  [widget("await ctx.apply(Service, { spec: { prots: [] } });"), /'prots' does not exist in type 'ServiceSpec'/],
  [widget("await ctx.apply(Service, new ConfigMap({}));"), /"ConfigMap".*"Service"/s],
  [widget("ctx.status.set({ nots: 1 });"), "'nots' does not exist"],
  [widget("widget.spec.size = 2;"), "Cannot assign to 'size' because it is a read-only property"],
  [widget('widget.spec.names?.push("a");'), "'push' does not exist on type 'readonly string[]'"],
  [widget('return plan().change("a", (_, step) => step.modified({ status: { note: 1 } }));'), /note/],
  [widget('plan().check("a", (_, step) => step.modified());'), "'modified' does not exist on type 'CheckStep'"],
  [widget("", "owns: [] as Kind[]"), "list each kind by its class"],
  [widget("", 'finalizer: "a/b"'), "finalize"],
  [widget("", 'finalizer: "a/b", async finalize(widget, ctx) { await ctx.prune(); }'), "'prune' does not exist"],
  [
    globe('ctx.status.setCondition({ type: "A", status: "True" });'),
    "'setCondition' does not exist on type 'StatusEditor<GlobeStatus>'",
  ],
  [globe("await ctx.apply(Service, {});"), /metadata.*namespace/s],
  ['defineController(Globe, { readyCondition: "Ready", reconcile() {} });', "this kind's status has no conditions"],
  [
    "defineController(Widget, { reconcile(widget, ctx: Context<typeof Widget, { owns: typeof Secret }>) {} });",
    /Secret/,
  ],
];

/** Each stands among valid entries, in a controller that uses those and its deps. */
const WRONG_ENTRIES = [
  ["owns", '"Secret"', "list a class, or { of, optional, anyNamespace }"],
  ["owns", "new Secret({})", "list a class, or { of, optional, anyNamespace }"],
  ["owns", "undefined", "list a class, or { of, optional, anyNamespace }"],
  ["owns", "{ of: Secret, optinal: true }", "list a class, or { of, optional, anyNamespace }"],
  ["writes", '{ of: Secret, verbs: ["patch"] }', "WriteVerb"],
];
const withWrongEntry = ([list, entry]) =>
  widget(
    "await ctx.get(Service, `${ctx.deps.ports.map((port) => port + 1)}`); await ctx.get(Job, 'a');",
    `${list}: [Service, ${entry}, { of: Job, optional: true }], setup: async ({ signal }) => ({ ports: [1] })`,
  );

let errors;
beforeAll(async () => {
  const root = await generateFrom(["test/fixtures/kinds/crds.yaml"], { typesOnly: true });
  const header = `import { type Context, defineController, defineExternal, type ExternalCall, type Kind, plan, type Stored, Unchanged } from "kubewright";
    import { ConfigMap, CronJob, Deployment, Job, Namespace, Pod, Secret, Service, StatefulSet } from "kubewright/kinds";
    import { Globe, Terse, Widget, WidgetStatusUpdater } from "./src/generated/test.kubewright.dev/v1/index.js";\n`;
  writeFiles(
    root,
    Object.fromEntries(
      [...ACCEPTED, ...REFUSED.map(([code]) => code), ...WRONG_ENTRIES.map(withWrongEntry)].map((code, index) => [
        `case-${index}.ts`,
        header + code,
      ]),
    ),
  );
  errors = compile(root);
});

test.each(ACCEPTED.map((code, index) => [code, index]))("compiles: %s", (_, index) =>
  expect(errors[`case-${index}.ts`]).toBeUndefined(),
);

test.each(REFUSED.map((row, index) => [...row, index + ACCEPTED.length]))("fails: %s", (_, hint, index) => {
  expect(errors[`case-${index}.ts`]?.[0]).toMatch(hint);
});

test.each(WRONG_ENTRIES.map((row, index) => [...row, index + ACCEPTED.length + REFUSED.length]))(
  "in %s, the entry %s gives one error",
  (_list, _entry, fix, index) => expect(errors[`case-${index}.ts`]).toEqual([expect.stringContaining(fix)]),
);

test.each(["webapp", "tenant", "reloader", "database", "postgres", "bundle"])("the %s example compiles", (name) =>
  expect(compile(`${process.cwd()}/examples/${name}`)).toEqual({}),
);
