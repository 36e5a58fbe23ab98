import { StatefulSet } from "kubewright/kinds";
import { reloaderFor } from "../reloader.js";

export default reloaderFor(StatefulSet);
