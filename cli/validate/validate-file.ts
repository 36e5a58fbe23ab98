import { formatPath } from "../../runtime/core/json.js";
import { FileError } from "../../tooling/manifest/input-error.js";
import { entriesIn, type Entry, type Parsed, parseDocuments } from "../../tooling/manifest/parse.js";
import type { Problem } from "../../runtime/schema/problem.js";
import { judge, type Standards, type Verdict } from "./judge.js";

/** An item of `--format json`. */
export interface Finding {
  readonly file: string;
  readonly line: number;
  readonly path: string;
  readonly message: string;
  readonly severity: Problem["severity"];
}

export interface TextSource {
  readonly name: string;
  read(): Promise<string>;
}

export interface FileReport {
  readonly verdicts: readonly Verdict[];
  /** In the order of their lines. */
  readonly findings: readonly Finding[];
}

const byLine = (a: Finding, b: Finding): number => a.line - b.line;

const REPEATED = "This key is set again below, and only the last one counts.";

/** The first list around an entry that kubectl does not unwrap. */
function refusedListOf([document = 0, ...inside]: Entry["path"]): Problem | undefined {
  if (typeof inside[0] === "number") {
    const message = "kubectl refuses a bare list. Make its items documents, or the items of a List.";
    return { path: [document], severity: "error", message };
  }
  if (inside.length <= 2) return undefined;
  const message = "kubectl refuses a List in a List. Move its items to the outer one.";
  return { path: [document, ...inside.slice(0, 2)], severity: "error", message };
}

async function judgeAll(parsed: Parsed, file: string, standards: Standards): Promise<FileReport> {
  const judged = [];
  for (const { value, path } of entriesIn(parsed.documents)) {
    judged.push({ at: path, verdict: await judge(value, standards) });
  }
  const verdicts = judged.map(({ verdict }) => verdict);
  const objections = parsed.findObjections().map(({ line, message, severity }): Finding => {
    return { file, line, path: "", message, severity };
  });
  const refusedList = judged.map(({ at }) => refusedListOf(at)).find((problem) => problem !== undefined);
  if (!refusedList && !parsed.mayRepeatKeys() && verdicts.every(({ problems }) => problems.length === 0)) {
    return { verdicts, findings: objections.sort(byLine) };
  }

  const lines = parsed.findLines();
  const findings = judged.flatMap(({ at, verdict }) =>
    verdict.problems.map(({ path, message, severity }): Finding => {
      return { file, line: lines.lineOf([...at, ...path]), path: formatPath(path), message, severity };
    }),
  );
  const repeats = lines.overridden.map(({ path, line }): Finding => {
    return { file, line, path: formatPath(path.slice(1)), message: REPEATED, severity: "warning" };
  });
  const ofLists = (refusedList ? [refusedList] : []).map(({ path, message, severity }): Finding => {
    return { file, line: lines.lineOf(path), path: "", message, severity };
  });
  return { verdicts, findings: [...objections, ...ofLists, ...findings, ...repeats].sort(byLine) };
}

/** A file that cannot be parsed is one more finding, so that the other files are still checked. */
export async function validateFile(
  source: TextSource,
  standards: Standards,
  warn: (message: string) => void,
): Promise<FileReport> {
  const file = source.name;
  try {
    return await judgeAll(parseDocuments(await source.read(), file, warn), file, standards);
  } catch (error) {
    if (!(error instanceof FileError)) throw error;
    return {
      verdicts: [],
      findings: [{ file, line: error.line ?? 1, path: "", message: error.reason, severity: "error" }],
    };
  }
}
