import { formatPath, isObject, type JsonObject } from "../../runtime/core/json.js";
import { InputError, show } from "../../tooling/manifest/input-error.js";
import { HELM_FIX } from "../../tooling/manifest/yaml-errors.js";

/** Where a value stands in a CRD. The text is made only for a message. */
export class Place {
  readonly #origin: string;
  readonly #warn: (message: string) => void;
  readonly #parent: Place | undefined;
  readonly #key: string | number | undefined;

  constructor(origin: string, warn: (message: string) => void, parent?: Place, key?: string | number) {
    this.#origin = origin;
    this.#warn = warn;
    this.#parent = parent;
    this.#key = key;
  }

  at(key: string | number): Place {
    return new Place(this.#origin, this.#warn, this, key);
  }

  error(value: unknown, fix: string): InputError {
    const templated = typeof value === "string" && value.includes("{{");
    return new InputError(`${this.#text()} is ${show(value)}. ${templated ? HELM_FIX : fix}`);
  }

  warn(message: string): void {
    this.#warn(`${this.#text()} ${message}`);
  }

  object(value: unknown, fix = "It must be a mapping."): JsonObject {
    if (!isObject(value)) throw this.error(value, fix);
    return value;
  }

  list(value: unknown, fix = "It must be a list."): unknown[] {
    if (!Array.isArray(value)) throw this.error(value, fix);
    return value;
  }

  /** False when absent. */
  flag(value: unknown): boolean {
    if (typeof (value ?? false) !== "boolean") throw this.error(value, "It must be true or false, without quotes.");
    return value === true;
  }

  matching(value: unknown, pattern: RegExp, fix: string): string {
    if (typeof value !== "string" || !pattern.test(value)) throw this.error(value, fix);
    return value;
  }

  #path(): (string | number)[] {
    return this.#parent && this.#key !== undefined ? [...this.#parent.#path(), this.#key] : [];
  }

  #text(): string {
    return `${this.#origin}: ${formatPath(this.#path())}`;
  }
}
