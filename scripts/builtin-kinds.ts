/** The stable API groups, by the name of their client-node API class. */
export const BUILTIN_GROUPS: Readonly<Record<string, string>> = {
  CoreV1: "v1",
  AdmissionregistrationV1: "admissionregistration.k8s.io/v1",
  ApiextensionsV1: "apiextensions.k8s.io/v1",
  ApiregistrationV1: "apiregistration.k8s.io/v1",
  AppsV1: "apps/v1",
  AuthenticationV1: "authentication.k8s.io/v1",
  AuthorizationV1: "authorization.k8s.io/v1",
  AutoscalingV2: "autoscaling/v2",
  BatchV1: "batch/v1",
  CertificatesV1: "certificates.k8s.io/v1",
  CoordinationV1: "coordination.k8s.io/v1",
  DiscoveryV1: "discovery.k8s.io/v1",
  EventsV1: "events.k8s.io/v1",
  FlowcontrolApiserverV1: "flowcontrol.apiserver.k8s.io/v1",
  NetworkingV1: "networking.k8s.io/v1",
  NodeV1: "node.k8s.io/v1",
  PolicyV1: "policy/v1",
  RbacAuthorizationV1: "rbac.authorization.k8s.io/v1",
  ResourceV1: "resource.k8s.io/v1",
  SchedulingV1: "scheduling.k8s.io/v1",
  StorageV1: "storage.k8s.io/v1",
};

/** Models whose name is not just the model's without its version. */
export const RENAMED: Readonly<Record<string, string>> = {
  CoreV1ResourceClaim: "ContainerResourceClaim",
  ResourceV1ResourceClaim: "ResourceClaim",
};

/** client-node types a quantity as a string. A test compares this list with the server's OpenAPI. */
export const QUANTITIES = new Set(
  `HPAScalingRules.tolerance MetricTarget.averageValue MetricTarget.value MetricValueStatus.averageValue
   MetricValueStatus.value ContainerStatus.allocatedResources EmptyDirVolumeSource.sizeLimit LimitRangeItem.default
   LimitRangeItem.defaultRequest LimitRangeItem.max LimitRangeItem.maxLimitRequestRatio LimitRangeItem.min
   NodeStatus.allocatable NodeStatus.capacity PersistentVolumeClaimStatus.allocatedResources
   PersistentVolumeClaimStatus.capacity PersistentVolumeSpec.capacity PodSpec.overhead ResourceFieldSelector.divisor
   ResourceQuotaSpec.hard ResourceQuotaStatus.hard ResourceQuotaStatus.used ResourceRequirements.limits
   ResourceRequirements.requests VolumeResourceRequirements.limits VolumeResourceRequirements.requests
   Overhead.podFixed CapacityRequestPolicy.default CapacityRequestPolicy.validValues CapacityRequestPolicyRange.max
   CapacityRequestPolicyRange.min CapacityRequestPolicyRange.step CapacityRequirements.requests Counter.value
   DeviceCapacity.value DeviceRequestAllocationResult.consumedCapacity CSIStorageCapacity.capacity
   CSIStorageCapacity.maximumVolumeSize`.split(/\s+/),
);

/** client-node requires these, but the server fills them in, and CRDs made from other versions leave them optional. */
export const DEFAULTED = new Set(["PodFailurePolicyOnPodConditionsPattern.status"]);
