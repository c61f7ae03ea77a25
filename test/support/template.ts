// Runs the real osls on a temporary copy of the project, so that the developer's configuration is not involved.
import { execFile } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { CONFIG_FILE } from '../../src/config/load.ts';
import { getPartition, type Scope } from '../../src/domain/model/cluster.ts';
import { PRODUCT } from '../../src/domain/model/settings.ts';

const ROOT = join(import.meta.dirname, '../..');

export const VPC_CONFIG = { subnetIds: ['subnet-0a1b2c3d', 'subnet-4e5f6a7b'], securityGroupIds: ['sg-0a1b2c3d'] };

export interface Resource {
  Type: string;
  Condition?: string;
  Properties: Record<string, unknown>;
}

export interface Template {
  Conditions?: Record<string, unknown>;
  Resources: Record<string, Resource>;
}

export interface Statement {
  Effect: string;
  Action: string[];
  Resource: string[];
  Condition?: Record<string, Record<string, string | string[]>>;
}

/** Returns an environment that inherits no AWS profile, proxy or credentials from the developer's. */
export const buildOfflineEnvironment = (home: string): NodeJS.ProcessEnv => ({
  PATH: process.env.PATH,
  HOME: home,
  AWS_REGION: 'eu-west-1',
  AWS_ACCESS_KEY_ID: 'testing',
  AWS_SECRET_ACCESS_KEY: 'testing',
  AWS_EC2_METADATA_DISABLED: 'true',
  // Packaging makes no AWS calls. A test that deploys overrides this endpoint.
  AWS_ENDPOINT_URL: 'http://127.0.0.1:0',
  NODE_OPTIONS: `--import=${new URL('../../sandbox/loopback-only.ts', import.meta.url).href}`,
  SANDBOX_BLOCKED_HOSTS_FILE: process.env.SANDBOX_BLOCKED_HOSTS_FILE,
});

export interface Project extends Disposable {
  directory: string;
  templateFile: string;
  zipFile: string;
  /** Rejects with the output of osls if it fails. An undefined value in `env` unsets the variable. */
  runOsls: (args: string[], env?: NodeJS.ProcessEnv) => Promise<string>;
  /** Reads the template that the last `package` or `deploy` generated. */
  readTemplate: () => Template;
}

/** Copies the built project, with `config` as the text of its configuration file if it is given. */
export function copyProject(config?: string): Project {
  const directory = mkdtempSync(join(tmpdir(), 'project-'));
  for (const path of ['package.json', 'serverless.yml', 'infra', 'src', 'dist']) {
    cpSync(join(ROOT, path), join(directory, path), { recursive: true });
  }
  symlinkSync(join(ROOT, 'node_modules'), join(directory, 'node_modules'));
  if (config !== undefined) writeFileSync(join(directory, CONFIG_FILE), config);
  const templateFile = join(directory, '.serverless/cloudformation-template-update-stack.json');

  return {
    directory,
    templateFile,
    zipFile: join(directory, `.serverless/${PRODUCT}.zip`),
    runOsls: (args, env) =>
      runProgram(process.execPath, ['node_modules/osls/bin/serverless.js', ...args], directory, {
        ...buildOfflineEnvironment(directory),
        ...env,
      }),
    readTemplate: () => JSON.parse(readFileSync(templateFile, 'utf8')),
    [Symbol.dispose]: () => rmSync(directory, { recursive: true }),
  };
}

/** Returns standard output. osls and cfn-lint write errors there, so a rejection includes it. */
export async function runProgram(
  program: string,
  args: string[],
  cwd: string,
  env: NodeJS.ProcessEnv,
): Promise<string> {
  const { stdout } = await promisify(execFile)(program, args, { cwd, env }).catch(
    (cause: Error & { stdout: string }) => {
      throw new Error(`${cause.message}\n${cause.stdout}`, { cause });
    },
  );
  return stdout;
}

/** Returns the CloudFormation template that `osls package` generates for the configuration text `config`. */
export async function packageTemplate(config?: string): Promise<Template> {
  using project = copyProject(config);
  await project.runOsls(['package']);
  return project.readTemplate();
}

export const listResources = (template: Template, type: string): Resource[] =>
  Object.values(template.Resources).filter(({ Type }) => Type === type);

/** Returns a resource's properties with pseudo parameters resolved for `scope`. */
export function resolveProperties(template: Template, logicalId: string, scope: Scope) {
  const json = JSON.stringify(template.Resources[logicalId]?.Properties)
    .replaceAll('${AWS::Partition}', getPartition(scope.region).name)
    .replaceAll('${AWS::Region}', scope.region)
    .replaceAll('${AWS::AccountId}', scope.account);
  return JSON.parse(json, (_, value) => value?.['Fn::Sub'] ?? value);
}

/** Returns a role's policy statements with pseudo parameters resolved for `scope`. */
export function getRoleStatements(template: Template, logicalId: string, scope: Scope): Statement[] {
  const policies: { PolicyDocument: { Statement: Statement[] } }[] = resolveProperties(
    template,
    logicalId,
    scope,
  ).Policies;
  return policies.flatMap(({ PolicyDocument }) => PolicyDocument.Statement);
}

/** Returns the policy statements of the execution role of the function `name`, such as `worker`. */
export function getFunctionStatements(template: Template, name: string, scope: Scope): Statement[] {
  const role = listResources(template, 'AWS::Lambda::Function').find(
    ({ Properties }) => Properties.FunctionName === `${PRODUCT}-${name}`,
  )?.Properties.Role;
  const logicalId = /\$\{(\w+)\.Arn\}/.exec(JSON.stringify(role ?? ''))?.[1];
  if (!logicalId) throw new Error(`The template has no function ${name} with a role of its own.`);
  return getRoleStatements(template, logicalId, scope);
}

/** Maps each action to the resources that it is allowed on. */
export const groupResourcesByAction = (statements: Statement[]) =>
  Object.fromEntries(
    Object.entries(
      Object.groupBy(
        statements.flatMap(({ Action, Resource }) => Action.map((action) => ({ action, Resource }))),
        ({ action }) => action,
      ),
    ).map(([action, entries = []]) => [action, entries.flatMap(({ Resource }) => Resource)]),
  );
