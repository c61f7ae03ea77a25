// Runs `osls deploy` against moto once. The groups of tests in deploy/ share that deployment.
import { afterAll, beforeAll } from 'vitest';
import { SERVICE_SCOPE } from '../../sandbox/aws/principals.ts';
import { startMoto, motoEnvironment } from '../support/moto.ts';
import { copyProject, type Project } from '../support/template.ts';
import { defineEventTests } from './deploy/events.ts';
import { CONFIG } from './deploy/fixtures.ts';
import { defineMonitoringTests } from './deploy/monitoring.ts';
import { defineQueueTests } from './deploy/queues.ts';
import { defineRoleTests } from './deploy/roles.ts';
import { defineStackTests } from './deploy/stack.ts';
import { defineTableTests } from './deploy/table.ts';
import { defineZipTests } from './deploy/zip.ts';

const disposables = new AsyncDisposableStack();
let deployed: Project;

beforeAll(async () => {
  deployed = disposables.use(copyProject(CONFIG));
  disposables.use(await startMoto(SERVICE_SCOPE.account));
  await deployed.runOsls(['deploy', '--stage', 'any'], motoEnvironment);
});
afterAll(() => disposables.disposeAsync());

defineStackTests(() => deployed);
defineQueueTests(() => deployed);
defineEventTests(() => deployed);
defineRoleTests(() => deployed);
defineTableTests(() => deployed);
defineMonitoringTests(() => deployed);
defineZipTests(() => deployed);
