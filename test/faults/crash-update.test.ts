import { defineFaultInjectionTests } from '../support/crashes.ts';

defineFaultInjectionTests({ name: 'an update', clusterCount: 1, behaviour: 'works', expectedCounts: { updated: 1 } });
