import { defineFaultInjectionTests } from '../support/crashes.ts';
import { DISTINCT_FAULT_NAMES } from '../support/faults.ts';

defineFaultInjectionTests({
  name: 'a rollback',
  clusterCount: 1,
  behaviour: 'crashes',
  // crash-update.test.ts covers the calls up to the first write, which do not depend on the image's behaviour.
  callPattern: /after [1-9]\d* writes/,
  faultNames: DISTINCT_FAULT_NAMES,
  expectedCounts: { 'rolled-back/crash-loop': 1 },
});
