import { defineFaultInjectionTests } from '../support/crashes.ts';
import { DISTINCT_FAULT_NAMES } from '../support/faults.ts';

defineFaultInjectionTests({
  name: 'a canary',
  clusterCount: 3,
  behaviour: 'cannot-start',
  // crash-rollback.test.ts covers the other calls, which every rollback makes.
  callPattern: /for the image record|with an image/,
  faultNames: DISTINCT_FAULT_NAMES,
  expectedCounts: { 'rolled-back/crash-loop': 2, 'blocked/quarantined': 1 },
});
