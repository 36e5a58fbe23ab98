import { fork } from "node:child_process";
import { once } from "node:events";

/** Runs an operator that reads `setup` from `BENCH_SETUP`, says when it has started, and answers each message with a report. */
export async function withForked<Report>(
  file: string,
  setup: object,
  measure: (report: () => Promise<Report>) => Promise<void>,
): Promise<void> {
  const env = { ...process.env, BENCH_SETUP: JSON.stringify(setup) };
  const child = fork(file, { env, execArgv: [...process.execArgv, "--expose-gc"] });
  const exited = once(child, "exit");
  const answer = async (): Promise<Report> => {
    const gone = exited.then(() => Promise.reject(new Error("The operator has ended.")));
    return (await Promise.race([once(child, "message"), gone]))[0] as Report;
  };
  try {
    await answer();
    await measure(() => {
      child.send("report");
      return answer();
    });
  } finally {
    if (child.connected) child.disconnect();
    await exited;
  }
}
