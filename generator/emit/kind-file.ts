import type { Crd, CrdVersion } from "../crd/model.js";
import { statusModel } from "../crd/status-model.js";
import { printClasses } from "./classes.js";
import { type Declaration, declarationsOf, printDeclaration, storedFields, writtenField } from "./declarations.js";
import { hidesGlobal, nameInterfaces, NameScope } from "./names.js";
import { commentText, docBlock, literal, pascalCase } from "./text.js";
import { TypeGraph } from "./type-graph.js";

/** One kind in one version. Its text depends on no other kind; the index settles clashes. */
export interface KindFile {
  readonly text: string;
  /** The names inside the file, for what this kind has. */
  readonly locals: {
    readonly className: string;
    readonly spec: string | undefined;
    readonly status: string | undefined;
    readonly updater: string | undefined;
  };
}

function classDoc(crd: Crd, { schema, deprecation, name }: CrdVersion): string {
  const lines = (commentText(schema.description) || `A ${crd.kind} of ${crd.group}/${name}.`).split("\n");
  if (deprecation !== undefined) lines.push(...`@deprecated ${commentText(deprecation)}`.trim().split("\n"));
  return docBlock(lines, "");
}

export function emitKindFile(crd: Crd, version: CrdVersion, schema?: string): KindFile {
  const base = pascalCase(crd.kind);
  const className = hidesGlobal(base) ? `${base}Resource` : base;
  const scope = new NameScope([className]);
  const init = scope.claim(`${base}Init`);
  const instance = scope.claim(`${base}Object`);
  const stored = scope.claim(`Stored${base}`);
  const updater = scope.claim(`${base}StatusUpdater`);
  const graph = new TypeGraph();
  const members = graph.rootMembers(version.schema);

  const aliases: (() => string)[] = [];
  const [spec, status] = ["spec", "status"].map((key) => {
    const member = members.find((candidate) => candidate.key === key);
    if (!member) return undefined;
    const name = scope.claim(base + pascalCase(key));
    const declared = graph.interfaceOf(version.schema.properties.get(key));
    if (declared) declared.name = name;
    else aliases.push(() => `export type ${name} = ${member.type.text(false)};\n`);
    return name;
  });
  const interfaces = nameInterfaces(graph.interfaces, scope, base);

  const apiVersion = `${crd.group}/${version.name}`;
  const header = (optional: boolean): Declaration["fields"] => [
    { key: "apiVersion", type: literal(apiVersion), optional },
    { key: "kind", type: literal(crd.kind), optional },
    { key: "metadata", type: "kw.ObjectMeta", optional },
  ];
  const metadata = {
    key: "metadata",
    type: crd.scope === "Cluster" ? "kw.StoredMeta" : "kw.NamespacedMeta",
    optional: false,
  };
  const declarations: Declaration[] = [
    {
      heading: init,
      doc: `A ${crd.kind} as it may be written.`,
      fields: [...header(true), ...members.map(writtenField)],
      open: version.schema.others !== undefined,
    },
    { heading: `${instance} extends ${init}`, doc: `What \`new ${base}()\` gives.`, fields: header(false) },
    {
      heading: `${stored} extends ${instance}`,
      doc: `A ${crd.kind} as the server returns it, with its defaults.`,
      fields: [metadata, ...storedFields(members)],
    },
    ...interfaces.flatMap(declarationsOf),
  ];

  const model = statusModel(version);
  const classes = printClasses({
    name: className,
    doc: classDoc(crd, version),
    statics: { apiVersion, kind: crd.kind, plural: crd.plural, scope: crd.scope },
    statusShape: model?.shape,
    schema,
    instance,
    updater,
    types: {
      init,
      stored,
      status:
        !model || !status
          ? "never"
          : version.schema.properties.get("status")?.type === "any"
            ? "kw.OpenObject"
            : status,
      condition: graph.interfaceOf(model?.condition)?.name ?? "never",
    },
  });
  const imports = 'import * as kw from "kubewright/codegen/v1";\n';
  const text = [imports, classes, ...aliases.map((alias) => alias()), ...declarations.map(printDeclaration)].join("\n");
  return { text, locals: { className, spec, status, updater: model && updater } };
}
