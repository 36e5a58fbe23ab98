import type { StringMap } from "../../../runtime/resource/metadata.js";

/** Has cert-manager put the authority's certificate into the `caBundle` of what carries it. */
export function injectionAnnotation(name: string, namespace: string): StringMap {
  return { "cert-manager.io/inject-ca-from": `${namespace}/${name}` };
}

/** The leaf goes into the Secret `name`. The authority lasts, so that renewing a leaf changes no bundle. */
export function certManagerObjects(name: string, namespace: string, labels: StringMap): object[] {
  const object = (kind: string, itsName: string, spec: object): object => ({
    apiVersion: "cert-manager.io/v1",
    kind,
    metadata: { name: itsName, namespace, labels },
    spec,
  });
  const [root, authority] = [`${name}-root`, `${name}-ca`];
  const privateKey = { algorithm: "ECDSA", size: 256 };
  return [
    object("Issuer", root, { selfSigned: {} }),
    object("Certificate", authority, {
      isCA: true,
      commonName: "kubewright CA",
      duration: "87600h",
      // With the same key, leaves from before and after a renewal are both trusted.
      privateKey: { ...privateKey, rotationPolicy: "Never" },
      secretName: authority,
      issuerRef: { kind: "Issuer", name: root },
    }),
    object("Issuer", authority, { ca: { secretName: authority } }),
    object("Certificate", name, {
      dnsNames: [`${name}.${namespace}.svc`],
      privateKey,
      secretName: name,
      issuerRef: { kind: "Issuer", name: authority },
    }),
  ];
}
