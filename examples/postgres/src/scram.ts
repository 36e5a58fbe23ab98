import { createHash, createHmac, pbkdf2Sync, randomBytes } from "node:crypto";

const ITERATIONS = 4096;

/** What PostgreSQL stores for a password. It is sent instead of the password, which so reaches no log of the server. */
export function verifierOf(password: string, salt: Buffer = randomBytes(16)): string {
  const salted = pbkdf2Sync(password.normalize("NFKC"), salt, ITERATIONS, 32, "sha256");
  const sign = (text: string) => createHmac("sha256", salted).update(text);
  const storedKey = createHash("sha256").update(sign("Client Key").digest()).digest("base64");
  return `SCRAM-SHA-256$${ITERATIONS}:${salt.toString("base64")}$${storedKey}:${sign("Server Key").digest("base64")}`;
}

/** A verifier of another method or strength does not match, so a role cannot choose how long this takes. */
export function matches(password: string, verifier: string | null): boolean {
  const salt = verifier?.split(/[$:]/)[2];
  return salt !== undefined && verifier === verifierOf(password, Buffer.from(salt, "base64"));
}
