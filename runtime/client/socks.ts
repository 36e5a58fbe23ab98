// The client's side of SOCKS5 (RFC 1928 and 1929), which is the one version that kubectl speaks.
import { isIPv4, isIPv6, type Socket } from "node:net";

const VERSION = 5;
const CONNECT = 1;
const LOGIN_VERSION = 1;
const METHOD = { none: 0, password: 2 } as const;
const ADDRESS = { ipv4: 1, name: 3, ipv6: 4 } as const;
const REFUSALS: Readonly<Record<number, string>> = {
  2: "its rules forbid the connection",
  3: "the network is unreachable",
  4: "the host is unreachable",
  5: "the connection was refused",
  6: "the connection timed out",
};

export interface Login {
  readonly username: string;
  readonly password: string;
}

/** Exactly `count` bytes. What follows them stays in the socket. */
function readBytes(socket: Socket, count: number): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const hangUp = (): void => reject(socket.errored ?? new Error("it hung up"));
    const take = (): void => {
      const bytes = socket.read(count) as Buffer | null;
      if (!bytes) return;
      socket.off("readable", take).off("close", hangUp);
      if (bytes.length < count) hangUp();
      else resolve(bytes);
    };
    if (socket.destroyed) return hangUp();
    socket.on("readable", take).on("close", hangUp);
    take();
  });
}

function withLength(text: string): number[] {
  const bytes = Buffer.from(text);
  if (bytes.length > 255) throw new Error("SOCKS allows 255 bytes for a host, a user name or a password");
  return [bytes.length, ...bytes];
}

/** A name is left for the proxy to resolve. `host` comes from a URL, so an IPv6 address is all hexadecimal. */
function encodeAddress(host: string): number[] {
  if (isIPv4(host)) return [ADDRESS.ipv4, ...host.split(".").map(Number)];
  if (!isIPv6(host)) return [ADDRESS.name, ...withLength(host)];
  const [head = "", tail = ""] = host.split("::").map((half) =>
    half
      .split(":")
      .map((group) => group.padStart(4, "0"))
      .join(""),
  );
  return [ADDRESS.ipv6, ...Buffer.from(head + tail.padStart(32 - head.length, "0"), "hex")];
}

async function logIn(socket: Socket, login: Login | undefined): Promise<void> {
  const methods = login ? [METHOD.none, METHOD.password] : [METHOD.none];
  socket.write(Buffer.from([VERSION, methods.length, ...methods]));
  const [version, method] = await readBytes(socket, 2);
  if (version !== VERSION) throw new Error("it does not speak SOCKS5");
  if (method === METHOD.none) return;
  if (method !== METHOD.password || !login) throw new Error("it wants a login. Put user:password@ in its URL");
  socket.write(Buffer.from([LOGIN_VERSION, ...withLength(login.username), ...withLength(login.password)]));
  const [, status] = await readBytes(socket, 2);
  if (status !== 0) throw new Error("it refused the user name and password");
}

/** Once this resolves, `socket` leads to the host. */
export async function socksConnect(socket: Socket, host: string, port: number, login?: Login): Promise<void> {
  await logIn(socket, login);
  socket.write(Buffer.from([VERSION, CONNECT, 0, ...encodeAddress(host), port >> 8, port & 0xff]));
  const [, status = 0, , type, nameLength = 0] = await readBytes(socket, 5);
  if (status !== 0) throw new Error(REFUSALS[status] ?? `it answered with code ${status}`);
  // The rest of the reply is the proxy's own address, whose first byte has been read, and its port.
  const addressLength = type === ADDRESS.name ? 1 + nameLength : type === ADDRESS.ipv6 ? 16 : 4;
  await readBytes(socket, addressLength - 1 + 2);
}
