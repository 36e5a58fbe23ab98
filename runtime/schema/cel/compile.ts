// Turns a parsed rule into closures. An unknown name or function is found here, so no branch can hide it.
import { own } from "../../core/json.js";
import { has, select, startOfChain } from "./access.js";
import { fail, giveUp } from "./failures.js";
import { findFunction } from "./functions/index.js";
import { compileMacro } from "./macros.js";
import { asBool, asOptional, decide, type Frame, type Program, type Scope } from "./program.js";
import type { Call, Element, Node } from "./syntax.js";
import { listOf, mappingOf, type TypeName, type Value } from "./values.js";

const TYPES: Readonly<Record<string, TypeName>> = {
  bool: "bool",
  bytes: "bytes",
  double: "double",
  int: "int",
  list: "list",
  map: "map",
  null_type: "null",
  optional_type: "optional",
  string: "string",
  type: "type",
  uint: "uint",
  "google.protobuf.Duration": "duration",
  "google.protobuf.Timestamp": "timestamp",
  "net.CIDR": "cidr",
  "net.IP": "ip",
};

/** Such as `google.protobuf.Duration`, or the `sets` of `sets.contains`. */
function dottedName(node: Node): string | undefined {
  if (node.is === "name") return node.name;
  const start = node.is === "field" ? dottedName(node.of) : undefined;
  return node.is === "field" && start !== undefined ? `${start}.${node.name}` : undefined;
}

function compileName(name: string, { names }: Scope): Program {
  const index = names.lastIndexOf(name);
  if (index < 0) giveUp(`it uses the unknown name ${name}`);
  return ({ variables }) => {
    const value = variables[index];
    return value === undefined ? fail(`no such attribute(s): ${name}`) : value;
  };
}

function compileContainer(node: Node, scope: Scope): Program {
  const container = compile(node, scope);
  return node.is === "field" || node.is === "index" ? container : (frame) => startOfChain(container(frame));
}

/** Undefined for an optional element that has no value. */
function compileElement({ node, isOptional }: Element, scope: Scope): (frame: Frame) => Value | undefined {
  const element = compile(node, scope);
  return isOptional ? (frame) => asOptional(element(frame)).value : element;
}

/** The operators and methods that may leave an argument out. */
function compileLazyCall({ name, target, args }: Call, scope: Scope): Program | undefined {
  const compileAll = (): [Program, Program, Program] =>
    (target ? [target, ...args] : args).map((node) => compile(node, scope)) as [Program, Program, Program];
  if (name === "_||_" || name === "_&&_") {
    const terms: Program[] = compileAll();
    return (frame) => decide(name === "_||_", terms.length, (index) => (terms[index] as Program)(frame), frame.budget);
  }
  if (name === "_?_:_") {
    const [condition, then, otherwise] = compileAll();
    return (frame) => (asBool(condition(frame)) ? then(frame) : otherwise(frame));
  }
  if (name === "@in" && args[1]?.is === "list" && args[1].items.length === 0) {
    compileAll();
    return () => false;
  }
  if ((name === "or" || name === "orValue") && target && args.length === 1) {
    const [first, fallback] = compileAll();
    return (frame) => {
      const optional = asOptional(first(frame));
      if (optional.value === undefined) return fallback(frame);
      return name === "or" ? optional : optional.value;
    };
  }
  return undefined;
}

function compileFunction({ name, target, args }: Call, scope: Scope): Program {
  const namespace = target && dottedName(target);
  const qualified = namespace === undefined ? undefined : findFunction(`${namespace}.${name}`, args.length, scope);
  const operands = target && !qualified ? [target, ...args] : args;
  const call =
    qualified ??
    findFunction(target ? `.${name}` : name, operands.length, scope) ??
    giveUp(`it calls ${name} with ${args.length} argument${args.length === 1 ? "" : "s"}, which is not known here`);
  const programs = operands.map((node) => compile(node, scope));
  return (frame) => {
    const values = programs.map((program) => program(frame));
    return call(values, frame.budget);
  };
}

function compileUnpaid(node: Node, scope: Scope): Program {
  const type = own(TYPES, dottedName(node) ?? "");
  if (type && !(node.is === "name" && scope.names.includes(node.name))) return () => ({ type: "type", of: type });
  switch (node.is) {
    case "constant":
      return () => node.value;
    case "name":
      return compileName(node.name, scope);
    case "field": {
      const container = compileContainer(node.of, scope);
      return (frame) => select(container(frame), node.name, node.isOptional);
    }
    case "has": {
      const container = compileContainer(node.of, scope);
      return (frame) => has(container(frame), node.name);
    }
    case "index": {
      const [container, index] = [compileContainer(node.of, scope), compile(node.index.node, scope)];
      return (frame) => select(container(frame), index(frame), node.index.isOptional);
    }
    case "list": {
      const items = node.items.map((item) => compileElement(item, scope));
      return (frame) => listOf(items.map((item) => item(frame)).filter((item) => item !== undefined));
    }
    case "map": {
      // The `?` is written before the key, but it is the value that is optional.
      const entries = node.entries.map(
        ([key, value]) => [compile(key.node, scope), compileElement({ ...key, node: value }, scope)] as const,
      );
      return (frame) => {
        const pairs = entries.map(([key, value]) => [key(frame), value(frame)] as const);
        return mappingOf(pairs.filter((pair): pair is [Value, Value] => pair[1] !== undefined));
      };
    }
    case "call":
      return compileLazyCall(node, scope) ?? compileMacro(node, scope, compile) ?? compileFunction(node, scope);
  }
}

export function compile(node: Node, scope: Scope): Program {
  const program = compileUnpaid(node, scope);
  return (frame) => {
    frame.budget.spend(1);
    return program(frame);
  };
}
