import { beforeAll, expect, test } from "vitest";
import { compile, generateFrom } from "../support/compile.js";
import { writeFiles } from "../support/files.js";

const widget = (body, options = "owns: [Service], reads: [ConfigMap]") =>
  `defineController(Widget, { ${options}, async reconcile(widget, ctx) { ${body} } });`;
const globe = (body) =>
  `defineController(Globe, { owns: [Service, Namespace], async reconcile(globe, ctx) { ${body} } });`;

const ACCEPTED = [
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

let errors;
beforeAll(async () => {
  const root = await generateFrom(["test/fixtures/kinds/crds.yaml"], { typesOnly: true });
  const header = `import { type Context, defineController, type Kind, plan, type Stored } from "kubewright";
    import { ConfigMap, Deployment, Namespace, Secret, Service } from "kubewright/kinds";
    import { Globe, Widget, WidgetStatusUpdater } from "./src/generated/test.kubewright.dev/v1/index.js";\n`;
  writeFiles(
    root,
    Object.fromEntries(
      [...ACCEPTED, ...REFUSED.map(([code]) => code)].map((code, index) => [`case-${index}.ts`, header + code]),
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

test.each(["webapp", "tenant", "reloader"])("the %s example compiles", (name) =>
  expect(compile(`${process.cwd()}/examples/${name}`)).toEqual({}),
);
