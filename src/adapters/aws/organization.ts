import { OrganizationsClient, paginateListAccounts } from '@aws-sdk/client-organizations';
import { ExternalError } from '../../util/errors.ts';
import { callAws, type ClientOptions } from './client.ts';
import { collectPages } from './paging.ts';

/** Lists the active accounts of the caller's organization, or those anywhere below one of `units`. */
export async function listOrganizationAccounts(
  options: ClientOptions & { region: string },
  units?: string[],
): Promise<string[]> {
  // The limit is 8 calls a second for the whole account, and a page holds 20 accounts.
  const client = new OrganizationsClient({ ...options, maxAttempts: 6 });
  const action = 'organizations:ListAccounts, which needs the management account or a delegated administrator';
  const accounts = await callAws(action, () =>
    collectPages(paginateListAccounts({ client }, {}), (page) => page.Accounts),
  );
  const active = accounts.filter(({ State }) => State === 'ACTIVE');
  const selected = active.filter(
    ({ Paths = [] }) => units?.some((unit) => Paths.some((path) => path.split('/').includes(unit))) ?? true,
  );
  if (selected.length === 0)
    throw new ExternalError(
      'api-error',
      `None of the organization's ${accounts.length} accounts is active${units ? ` and in ${units.join(' or ')}` : ''}.`,
    );
  return selected.flatMap(({ Id }) => Id ?? []);
}
