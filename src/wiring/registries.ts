import { createCatalogs } from '../adapters/registry/catalogs.ts';
import type { GetCatalog } from '../app/reconcile/registry-ports.ts';
import type { Config } from '../config/schema.ts';
import { createCallerRegistryAccess } from './registry-access.ts';

/** Creates catalogs for commands that need no cluster. The AWS SDK is loaded only for ECR, which is read as the caller. */
export const createCallerCatalogs = (config: Config): GetCatalog =>
  createCatalogs({
    access: createCallerRegistryAccess(config),
    getReaderAccount: async () => undefined,
    async getClientOptions(_account, region) {
      const { resolveCaller } = await import('./cli.ts');
      const { identity } = await resolveCaller({ regions: [region] }, { assumesRole: false });
      return identity.getClientOptions();
    },
  });
