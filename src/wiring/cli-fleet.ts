import { listScopes } from '../config/fleet.ts';
import type { Config } from '../config/schema.ts';
import { parseArn, type Scope } from '../domain/model/cluster.ts';
import { InputError } from '../util/errors.ts';
import { type Caller, resolveCaller } from './cli.ts';
import { listConfiguredAccounts } from './organization.ts';

export interface Fleet extends Caller {
  /** The scopes to search for the selected clusters. */
  scopes: Scope[];
  /** Those, and every other configured scope. */
  allScopes: Scope[];
}

/** `regionOption` narrows the search. Without it or `config.regions`, ARNs among `selectors` supply the regions. */
export async function resolveFleet(
  config: Config,
  selectors: string[],
  { assumesRole, regionOption }: { assumesRole: boolean; regionOption?: string },
): Promise<Fleet> {
  const arns = selectors.flatMap((selector) => parseArn(selector) ?? []);
  const hasOnlyArns = arns.length > 0 && arns.length === selectors.length;
  const regions = regionOption
    ? [regionOption]
    : (config.regions ?? (hasOnlyArns ? arns.map(({ region }) => region) : undefined));
  const { region, identity } = await resolveCaller({ ...config, regions }, { assumesRole });

  // Without a role only the caller's account and those of `profiles` are reachable, so others would be mislabelled.
  const roleAccounts = assumesRole
    ? await listConfiguredAccounts(config, { ...identity.getClientOptions(), region })
    : undefined;
  const accounts = [...(roleAccounts ?? []), ...Object.keys(config.profiles ?? {})];
  if (accounts.length === 0) accounts.push(await identity.getCallerAccount());
  const unreachable = roleAccounts ? undefined : arns.find(({ account }) => !accounts.includes(account));
  if (unreachable) {
    throw new InputError(
      `The cluster ${unreachable.name} is in the account ${unreachable.account}, but the credentials are for ${accounts.join(', ')}. Pass --profile, or add that account to \`profiles\`.`,
    );
  }
  const listFleetScopes = (fleetRegions?: string[]): Scope[] =>
    listScopes({ accounts, regions: fleetRegions }, { account: '', region });
  return {
    region,
    identity,
    scopes: listFleetScopes(regions),
    allScopes: listFleetScopes([...(regions ?? [region]), ...(config.regions ?? [])]),
  };
}
