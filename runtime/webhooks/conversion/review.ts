// The `ConversionReview` on the wire.
import { messageOf } from "../../core/errors.js";
import { formatPath, isObject, type JsonObject, valueAt } from "../../core/json.js";
import type { Logger } from "../../core/logger.js";
import { BadReview } from "../bad-review.js";
import type { LargeIntegers } from "../large-integers.js";
import { convert } from "./convert.js";
import type { ConversionDefinition } from "./definition.js";

/** For one object. */
const MAX_LOGGED = 5;

export function answerConversion(
  review: unknown,
  definition: ConversionDefinition,
  json: LargeIntegers,
  logger: Logger,
): { readonly text: string; readonly hasFailed: boolean } {
  const request = valueAt(review, ["request"]);
  const { uid, desiredAPIVersion, objects } = isObject(request) ? request : {};
  if (
    typeof uid !== "string" ||
    typeof desiredAPIVersion !== "string" ||
    !Array.isArray(objects) ||
    !objects.every(isObject)
  ) {
    throw new BadReview("This is not a ConversionReview.");
  }
  const answer = (response: object): string =>
    json.stringify({ apiVersion: "apiextensions.k8s.io/v1", kind: "ConversionReview", response: { uid, ...response } });

  const convertedObjects: JsonObject[] = [];
  for (const object of objects) {
    const [namespace, name] = ["namespace", "name"].map((key) => valueAt(object.metadata, [key]));
    const fields = { webhook: definition.name, namespace, name };
    try {
      const { object: converted, notRestored } = convert(definition, object, desiredAPIVersion, json);
      convertedObjects.push(converted);
      for (const { version, path, reason } of notRestored.slice(0, MAX_LOGGED)) {
        logger.warn("A saved value was not restored", {
          ...fields,
          version: version.name,
          field: formatPath(path),
          reason,
        });
      }
    } catch (error) {
      logger.error("A conversion failed", { ...fields, error });
      const message = `${definition.kind.kind} ${[namespace, name].filter(Boolean).join("/")}: ${messageOf(error)}`;
      return { text: answer({ result: { status: "Failure", message } }), hasFailed: true };
    }
  }
  return { text: answer({ result: { status: "Success" }, convertedObjects }), hasFailed: false };
}
