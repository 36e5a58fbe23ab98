import { expect, test } from "vitest";
import { editableFields, editedValue, occurrences, pointerTo } from "../../testing/convergence/edits.js";

test("identity, booleans and the names of list items are not edited, and labels come last", () => {
  const body = {
    apiVersion: "v1",
    kind: "Service",
    metadata: { name: "a", finalizers: ["example.com/held"], labels: { name: "shop" } },
    spec: { paused: false, ports: [{ name: "http", port: 80 }] },
  };
  expect(editableFields(body)).toEqual([
    { path: ["spec", "ports", 0, "port"], value: 80 },
    { path: ["metadata", "labels", "name"], value: "shop" },
  ]);
});

test("an edited value still parses", () => {
  expect(editedValue(80)).toBe(81);
  expect(editedValue("9007199254740993")).toBe("9007199254740994");
  expect(editedValue('{"on":true}')).toBe('{"on":true} ');
  expect(editedValue("nginx")).toBe("nginxx");
});

test("a value is found wherever its item has moved in a list", () => {
  const field = { path: ["ports", 0, "port"], value: 80 };
  expect(occurrences({ ports: [{ port: 81 }, { port: 80 }] }, field)).toBe(1);
  expect(occurrences({ ports: [{ port: 81 }] }, field)).toBe(0);
  expect(occurrences(undefined, field)).toBe(0);
});

test("a pointer escapes the key of an annotation", () => {
  expect(pointerTo(["metadata", "annotations", "example.com/a~b"])).toBe("/metadata/annotations/example.com~1a~0b");
});
