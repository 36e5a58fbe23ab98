// The shapes of Kubernetes' names. Each check measures first, so no pattern meets a long text.

const LABEL = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/;
const WORD = /^[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?$/;

export function isDnsLabel(text: string): boolean {
  return text.length <= 63 && LABEL.test(text);
}

export function isDnsSubdomain(text: string): boolean {
  return text.length <= 253 && text.split(".").every((part) => LABEL.test(part));
}

export function isLabelValue(text: string): boolean {
  return text === "" || (text.length <= 63 && WORD.test(text));
}

/** `name` or `example.com/name`, as the keys of labels are. */
export function isQualifiedName(text: string): boolean {
  const slash = text.indexOf("/");
  const name = text.slice(slash + 1);
  return name !== "" && isLabelValue(name) && (slash < 0 || isDnsSubdomain(text.slice(0, slash)));
}
