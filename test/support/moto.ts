// moto on loopback, and its clients. Tests must not invoke a deployed function, because moto would run it in Docker.
import { mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { findFreePort, startProgram } from '../../sandbox/real/processes.ts';
import { getToolPath } from '../../sandbox/real/tools.ts';
import { LOOPBACK } from '../../sandbox/server.ts';
import { buildOfflineEnvironment, runProgram } from './template.ts';

export const endpoint = `http://${LOOPBACK}:${await findFreePort()}`;
export const motoEnvironment = { AWS_ENDPOINT_URL: endpoint };

export const clientOptions = {
  endpoint,
  region: 'eu-west-1',
  credentials: { accessKeyId: 'testing', secretAccessKey: 'testing' },
};

/** Runs `program` with an empty temporary home directory and moto as the AWS endpoint. */
export async function runOffline(program: string, args: string[], env: NodeJS.ProcessEnv = {}, cwd = process.cwd()) {
  using home = mkdtempDisposableSync(join(tmpdir(), 'home-'));
  return await runProgram(program, args, cwd, { ...buildOfflineEnvironment(home.path), ...motoEnvironment, ...env });
}

export const runPython = (...args: string[]) => runOffline(getToolPath('moto', 'python'), args);

export const createAwsCli =
  (env: NodeJS.ProcessEnv) =>
  async (...args: string[]) =>
    JSON.parse((await runOffline(getToolPath('awscli', 'aws'), args, env)) || 'null');

export const runAwsCli = createAwsCli({});

export const PARTITION_REGIONS = ['eu-west-1', 'us-gov-west-1', 'cn-north-1'];

// The schemas of cfn-lint 1.47 end at nodejs24.x, and moto validates templates with cfn-lint too.
const ADD_RUNTIME_TO_CFN_LINT = `
from cfnlint.helpers import REGIONS
from cfnlint.schema import PROVIDER_SCHEMA_MANAGER
for region in REGIONS:
    schema = PROVIDER_SCHEMA_MANAGER.get_resource_schema(region, 'AWS::Lambda::Function')
    schema.patch([{'op': 'add', 'path': '/properties/Runtime/enum/-', 'value': 'nodejs26.x'}])
`;

const buildPythonArguments = (module: string) => ['-c', `${ADD_RUNTIME_TO_CFN_LINT}from ${module} import main; main()`];

/** Returns the findings of cfn-lint, or an empty string. */
export const runCfnLint = async (templateFile: string, ...regions: string[]) =>
  (await runPython(...buildPythonArguments('cfnlint.runner'), '-t', templateFile, '-r', ...regions)).trim();

/** Without `fixedAccount`, a caller is in account 123456789012 until it assumes a role in another account. */
export function startMoto(fixedAccount?: string): Promise<AsyncDisposable> {
  const args = [...buildPythonArguments('moto.server'), '--host', LOOPBACK, '--port', new URL(endpoint).port];
  const env = { ...buildOfflineEnvironment(tmpdir()), ...motoEnvironment, MOTO_ACCOUNT_ID: fixedAccount };
  return startProgram(getToolPath('moto', 'python'), args, () => fetch(`${endpoint}/moto-api/`), { env });
}
