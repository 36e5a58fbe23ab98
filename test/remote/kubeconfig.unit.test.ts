import childProcess from "node:child_process";
import fs from "node:fs";
import { dump } from "js-yaml";
import { expect, test, vi } from "vitest";
import { readUntrustedKubeconfig } from "../../runtime/controller/remote/kubeconfig.js";

const SECRET = "s3cr3t";
const pem = btoa("-----BEGIN CERTIFICATE-----\n");
const fileWith = ({ user, cluster, ...top } = {}) => ({
  clusters: [
    { name: "c", cluster: { server: "https://edge.example.com:6443", "certificate-authority-data": pem, ...cluster } },
  ],
  users: [{ name: "u", user: { token: SECRET, ...user } }],
  contexts: [{ name: "x", context: { cluster: "c", user: "u" } }],
  "current-context": "x",
  ...top,
});
const read = (content, servers) => readUntrustedKubeconfig(Buffer.from(content), "Secret a/b", servers);
function refusalOf(content, servers) {
  try {
    return read(typeof content === "string" ? content : dump(content), servers);
  } catch (error) {
    expect(error).toMatchObject({ name: "TerminalError", reason: "KubeconfigRefused" });
    expect(`${error.stack} ${error.cause}`).not.toContain(SECRET);
    return error.message;
  }
}

test.each([
  ["user", "exec", { command: SECRET }],
  ["user", "auth-provider", { name: SECRET }],
  ["user", "tokenFile", `/${SECRET}`],
  ["user", "client-certificate", `/${SECRET}`],
  ["user", "client-key", `/${SECRET}`],
  ["user", "as", SECRET],
  ["user", "as-uid", SECRET],
  ["user", "as-groups", [SECRET]],
  ["user", "as-user-extra", { a: [SECRET] }],
  ["cluster", "certificate-authority", `/${SECRET}`],
  ["cluster", "insecure-skip-tls-verify", true],
])("%s.%s is refused by name, with no program run and no file read", (sort, field, value) => {
  const spies = [vi.spyOn(childProcess, "spawn"), vi.spyOn(fs, "readFileSync"), vi.spyOn(fs.promises, "readFile")];
  const message = refusalOf(fileWith({ [sort]: { [field]: value } }));
  const calls = spies.flatMap((spy) => spy.mock.calls);
  for (const spy of spies) spy.mockRestore();
  expect(message).toContain(`${sort}s[0].${sort}.${field} is not allowed, because`);
  expect(calls).toEqual([]);
});

test.each([
  [fileWith({ user: { [SECRET]: "x" } }), "users[0].user has a field that is not allowed"],
  [fileWith({ user: { tokn: "x" } }), "has the field tokn that is not allowed"],
  [fileWith({ user: { token: `${SECRET}\nx: y` } }), "token has a character that no token has"],
  [fileWith({ user: { "client-key-data": SECRET } }), "client-key-data must be PEM, in base64"],
  [fileWith({ cluster: { server: `http://${SECRET}` } }), "server must be a URL of https"],
  [fileWith({ "current-context": SECRET }), "current-context must name exactly one entry"],
  [`a: 1\ntoken: [${SECRET}\nb`, "bad YAML on line"],
  [btoa(dump(fileWith())), "encoded in base64 twice"],
])("a mistake is named without a value: %#", (file, message) => expect(refusalOf(file)).toContain(message));

test("a file as tools and people save it reads as a clean one does", () => {
  const clean = read(dump(fileWith()));
  expect(clean).toMatchObject({
    server: "https://edge.example.com:6443/",
    headers: { authorization: `Bearer ${SECRET}` },
  });
  const unset = { cluster: { "insecure-skip-tls-verify": false }, user: { exec: null, "as-user-extra": {} } };
  for (const content of [
    JSON.stringify(fileWith()),
    `\uFEFF---\n${dump(fileWith())}---\n`.replaceAll("\n", "\r\n"),
    Buffer.from(`\uFEFF${dump(fileWith())}`, "utf16le"),
    dump(fileWith({ ...unset, "current-context": "" })),
  ]) {
    expect(read(content)).toEqual(clean);
  }
});

test("servers limits the server and the proxy", () => {
  for (const server of ["edge.example.com", "edge.example.com:6443", "*.example.com"]) {
    expect(refusalOf(fileWith(), [server])).toHaveProperty("server");
  }
  for (const server of ["example.com", "edge.example.com:443", "*.ge.example.com"]) {
    expect(refusalOf(fileWith(), [server])).toContain("server is not among the controller's remote.servers");
  }
  const proxied = fileWith({ cluster: { "proxy-url": "http://proxy.example.org" } });
  expect(refusalOf(proxied, ["*.example.com"])).toContain("proxy-url is not among");
});
