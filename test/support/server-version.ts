import { findBinaries } from "../../tooling/control-plane/binaries.js";
import { mustExec } from "./files.js";

const { apiServer } = await findBinaries(process.env, () => undefined);
const minor = Number(/v1\.(\d+)/.exec(await mustExec(apiServer, ["--version"]))[1]);

/** For a test of what an older API server lacks. CI's server is before none. */
export const isServerBefore = (version) => minor < Number(version.split(".")[1]);
