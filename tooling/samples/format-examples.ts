import { own } from "../../runtime/core/json.js";

/** One valid text for each format that the server checks, by name without hyphens. */
export const FORMAT_EXAMPLES: Readonly<Record<string, string>> = {
  bsonobjectid: "0123456789abcdef01234567",
  byte: "ZXhhbXBsZQ==",
  cidr: "192.0.2.0/24",
  creditcard: "4111111111111111",
  date: "2030-01-01",
  datetime: "2030-01-01T00:00:00Z",
  duration: "1m",
  email: "user@example.com",
  hexcolor: "#336699",
  hostname: "example.com",
  ipv4: "192.0.2.1",
  ipv6: "2001:db8::1",
  isbn: "9780000000002",
  isbn10: "0000000019",
  isbn13: "9780000000002",
  k8slongname: "example.com",
  k8sshortname: "example",
  mac: "00:00:5e:00:53:01",
  password: "example",
  rgbcolor: "rgb(51,102,153)",
  ssn: "000-00-0000",
  uri: "https://example.com",
  uuid: "00000000-0000-4000-8000-000000000000",
  uuid3: "00000000-0000-3000-8000-000000000000",
  uuid4: "00000000-0000-4000-8000-000000000000",
  uuid5: "00000000-0000-5000-8000-000000000000",
};

/** Undefined for a format that the server ignores. */
export function formatExample(format: string | undefined): string | undefined {
  return own(FORMAT_EXAMPLES, format?.replaceAll("-", "") ?? "");
}
