export type { Webhook } from "../operator/webhooks.js";
export type { AdmissionContext, MutateContext } from "./admission/context-types.js";
export { type Admission, defineAdmission } from "./admission/define.js";
export { type Conversion, defineConversion, spoke } from "./conversion/define.js";
export type { Unchecked } from "./unchecked.js";
