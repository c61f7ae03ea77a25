import type { ClientOptions } from '../adapters/aws/client.ts';
import type { Config } from '../config/schema.ts';

/** The accounts that the configuration lists, or that its `organization` has. Undefined if it sets neither. */
export async function listConfiguredAccounts(
  { accounts, organization }: Config,
  options: ClientOptions & { region: string },
): Promise<string[] | undefined> {
  if (!organization) return accounts;
  const { listOrganizationAccounts } = await import('../adapters/aws/organization.ts');
  return listOrganizationAccounts(options, organization.units);
}
