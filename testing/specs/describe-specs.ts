// The specs of a failure, without the data of any Secret. Pure.
import { formatPath, isObject, type JsonObject, valueAt } from "../../runtime/core/json.js";
import type { Change } from "./changes.js";

function withoutSecretData(value: unknown, isSecret = isObject(value) && value.kind === "Secret"): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutSecretData(item));
  if (!isObject(value)) return value;
  const hidden = (data: object): object => Object.fromEntries(Object.keys(data).map((key) => [key, "(hidden)"]));
  return Object.fromEntries(
    Object.entries(value).map(([key, field]) => [
      key,
      isSecret && /^(data|stringData)$/.test(key) && isObject(field) ? hidden(field) : withoutSecretData(field),
    ]),
  );
}

/** `specs` are A, and B if there is one, which the changes lead to. */
export function describeSpecs(kind: string, specs: readonly JsonObject[], changes: readonly Change[] = []): string[] {
  const shown = specs.map((content) => withoutSecretData(content, kind === "Secret") as JsonObject);
  const steps = changes.map(({ path, value }) =>
    value === undefined
      ? `without ${formatPath(path)}`
      : `${formatPath(path)}: ${JSON.stringify(valueAt(shown[1], path))}`,
  );
  return [
    ...shown.map((content, index) => `Spec ${"AB"[index]}: ${JSON.stringify(content.spec ?? content)}`),
    ...(steps.length > 0 ? [`The change: ${steps.join("; ")}`] : []),
  ];
}
