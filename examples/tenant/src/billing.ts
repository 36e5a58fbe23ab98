/** Stands in for a billing service. Accounts are found by the tenant's name, so a crash cannot lose track of one. */
export const accounts = new Map<string, string>();

export const billing = {
  find: async (tenant: string): Promise<string | undefined> => accounts.get(tenant),
  open: async (tenant: string): Promise<void> => void accounts.set(tenant, `account-${tenant}`),
  close: async (tenant: string): Promise<void> => void accounts.delete(tenant),
};
