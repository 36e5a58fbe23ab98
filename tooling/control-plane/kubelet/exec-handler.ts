// What a test says in place of a container, and how that goes over the wire.
import { CHANNEL } from "../../../runtime/client/pods/exec-session.js";
import type { MaybePromise } from "../../../runtime/core/async.js";
import { explainError } from "../../../runtime/core/errors.js";

/** A command that a pod was asked to run. */
export interface ExecCall {
  readonly pod: string;
  readonly namespace: string;
  readonly container: string | undefined;
  readonly command: readonly string[];
  /** Undefined if none was sent. */
  readonly stdin: string | undefined;
}

/** Answers for a container. What it leaves out is empty, or 0. A throw fails the exec, as a missing program does. */
export type ExecHandler = (call: ExecCall) => MaybePromise<{
  readonly stdout?: string | Uint8Array | undefined;
  readonly stderr?: string | Uint8Array | undefined;
  readonly exitCode?: number | undefined;
} | void>;

/** Gets all of stdin, or undefined if none is sent, and gives what to send on each channel. */
export type Command = (stdin: string | undefined) => Promise<Piece[]>;

export interface Piece {
  readonly channel: number;
  readonly data: Buffer;
}

const PIECE_BYTES = 32 * 1024;

export function commandFor(handler: ExecHandler, call: Omit<ExecCall, "stdin">): Command {
  return async (stdin) => {
    try {
      const { stdout = "", stderr = "", exitCode = 0 } = (await handler({ ...call, stdin })) ?? {};
      const failure = {
        status: "Failure",
        reason: "NonZeroExitCode",
        details: { causes: [{ reason: "ExitCode", message: `${exitCode}` }] },
      };
      const verdict = JSON.stringify(exitCode === 0 ? { status: "Success" } : failure);
      return [
        ...piecesOf(CHANNEL.stdout, stdout),
        ...piecesOf(CHANNEL.stderr, stderr),
        ...piecesOf(CHANNEL.verdict, verdict),
      ];
    } catch (error) {
      return piecesOf(
        CHANNEL.verdict,
        JSON.stringify({ status: "Failure", reason: "InternalError", message: explainError(error) }),
      );
    }
  };
}

function piecesOf(channel: number, output: string | Uint8Array): Piece[] {
  const bytes = Buffer.from(output);
  return Array.from({ length: Math.ceil(bytes.length / PIECE_BYTES) }, (_, index) => ({
    channel,
    data: bytes.subarray(index * PIECE_BYTES, (index + 1) * PIECE_BYTES),
  }));
}
