import { Deployment } from "kubewright/kinds";
import { reloaderFor } from "../reloader.js";

export default reloaderFor(Deployment);
