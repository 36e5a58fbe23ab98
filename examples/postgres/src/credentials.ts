import { isIPv6 } from "node:net";
import type { Server } from "./server.js";

/** What a User's Secret holds besides the password. */
export function credentials({ host, port }: Server, login: { username: string; password: string; database: string }) {
  const { username, database } = login;
  const [user, password, path] = [username, login.password, database].map(encodeURIComponent);
  const url = `postgresql://${user}:${password}@${isIPv6(host) ? `[${host}]` : host}:${port}/${path}`;
  return { host, port: String(port), database, username, url };
}
