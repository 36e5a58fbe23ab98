/**
 * Admission and conversion.
 *
 * @module kubewright/webhooks
 */
export type { Webhook } from "../operator/webhooks.js";
export type { AdmittedObject, MutableObject, MutateContext, ValidateContext } from "./admission/context-types.js";
export { type Admission, defineAdmission } from "./admission/define.js";
export { type Conversion, defineConversion, type Spoke, spoke } from "./conversion/define.js";
export type { Unchecked } from "./unchecked.js";
