import { describe } from 'vitest';
import { defineClusterContractTests } from '../support/cluster-contract.ts';
import { useControlPlane } from '../support/real.ts';

describe('the real API server', () => {
  defineClusterContractTests(useControlPlane().addCluster);
});
