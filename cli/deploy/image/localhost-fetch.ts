import type { LookupFunction } from "node:net";
import { Agent, fetch, type RequestInit as AgentRequestInit } from "undici";

const lookup: LookupFunction = (_name, _options, done) =>
  done(null, [
    { address: "127.0.0.1", family: 4 },
    { address: "::1", family: 6 },
  ]);

const checked = new Agent({ connect: { lookup, autoSelectFamily: true } });
const unchecked = new Agent({ connect: { lookup, autoSelectFamily: true, rejectUnauthorized: false } });

/** `fetch` for `*.localhost`. Many resolvers do not know those names, and one that does may point off the machine. */
export async function localhostFetch(
  url: URL,
  { insecure, ...init }: Omit<RequestInit, "dispatcher"> & { insecure: boolean },
): Promise<Response> {
  return await fetch(url, { ...(init as AgentRequestInit), dispatcher: insecure ? unchecked : checked });
}
