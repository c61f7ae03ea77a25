// Files that are committed for their readers but have their source in the code. A test keeps them current.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { memberAccount } from '../infra/member-account.ts';
import { formatManifests } from '../src/app/enrolment/manifests.ts';
import { buildEnrolmentObjects } from '../src/app/enrolment/objects.ts';
import { DEFAULT_ENROLMENT } from '../src/app/enrolment/rbac.ts';
import { configurationPage, jsonSchema, SCHEMA_FILE } from './configuration-page.ts';
import { reasonsPage } from './reasons-page.ts';

const manifests = (purpose: string, objects: object[]) =>
  `# ${purpose}\n# Made by \`npm run generate\` from src/app/enrolment/.\n${formatManifests(objects)}`;

const page = (text: string) => `<!-- Made by \`npm run generate\`. -->\n${text}`;

export const generatedFiles = (): Record<string, string> => ({
  [SCHEMA_FILE]: `${JSON.stringify(jsonSchema(), undefined, 2)}\n`,
  'docs/reference/configuration.md': page(configurationPage()),
  'docs/reference/reasons.md': page(reasonsPage()),
  'infra/cluster/enrol.yaml': manifests(
    'Enrols a cluster whose autoscaler runs in kube-system under a usual name.',
    buildEnrolmentObjects(DEFAULT_ENROLMENT),
  ),
  'infra/cluster/enrol-read-only.yaml': manifests(
    'Enrols such a cluster for `mode: report`. Applied over enrol.yaml, it takes the right to write away.',
    buildEnrolmentObjects({ ...DEFAULT_ENROLMENT, readOnly: true }),
  ),
  'infra/member-account.yaml': `# Made by \`npm run generate\` from infra/member-account.ts.\n${formatManifests([memberAccount])}`,
});

if (import.meta.main) {
  for (const [file, text] of Object.entries(generatedFiles())) {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text);
  }
}
