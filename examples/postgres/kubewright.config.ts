import type { Config } from "kubewright";

const fromSecret = (name: string) => ({ name, valueFrom: { secretKeyRef: { name: "postgres-admin", key: name } } });

export default {
  name: "postgres",
  crds: ["crds"],
  deployment: { env: ["PGHOST", "PGPORT", "PGUSER", "PGPASSWORD", "PGSSLMODE"].map(fromSecret) },
} satisfies Config;
