// Real programs for the tests and the benchmark, installed from conda-forge into .tools/ on first use.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const ENVIRONMENTS = {
  'kubernetes-1.33': ['kubernetes-server=1.33.4'],
  'kubernetes-1.34': ['kubernetes-server=1.34.3', 'etcd'],
  clients: ['kubernetes-client', 'kubernetes-helm>=4', 'crane'],
  moto: ['moto', 'cfn-lint', 'jsonpath-ng', 'antlr-python-runtime'],
  sources: ['kustomize', 'helmfile', 'terragrunt', 'actionlint'],
  gitea: ['gitea'],
  awscli: ['awscli'],
  'node-24': ['nodejs=24'],
  opentofu: ['opentofu', 'terraform-provider-helm', 'terraform-provider-kubernetes'],
  'helm-provider-2': ['terraform-provider-helm=2'],
};

const TOOLS_DIRECTORY = join(import.meta.dirname, '../../.tools');

export function getToolPath(environment: keyof typeof ENVIRONMENTS, program: string): string {
  const prefix = join(TOOLS_DIRECTORY, environment);
  const markerFile = join(prefix, '.installed');
  if (!existsSync(markerFile)) {
    const options = ['--quiet', '--yes', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge'];
    execFileSync('micromamba', ['create', ...options, ...ENVIRONMENTS[environment]], { stdio: ['ignore', 2, 2] });
    writeFileSync(markerFile, '');
  }
  return join(prefix, 'bin', program);
}

/** Installs a package that only the benchmark needs, and that is too large to be a dependency. */
export function getNpmProgramPath(packageName: string, version: string): string {
  const prefix = join(TOOLS_DIRECTORY, packageName);
  const path = join(prefix, 'node_modules/.bin', packageName);
  if (!existsSync(path)) {
    const options = ['--silent', '--ignore-scripts', '--prefix', prefix];
    execFileSync('npm', ['install', ...options, `${packageName}@${version}`], { stdio: ['ignore', 2, 2] });
  }
  return path;
}

/** GitHub's OpenAPI description. Its package unpacks to 400 MB, so it is not a dependency and only one file is extracted. */
export function getGitHubDescriptionPath(): string {
  const [directory, member] = [join(TOOLS_DIRECTORY, 'github-openapi'), 'package/generated/api.github.com.json'];
  if (!existsSync(join(directory, member))) {
    mkdirSync(directory, { recursive: true });
    const tarball = execFileSync('npm', ['pack', '--silent', '@octokit/openapi@24'], {
      cwd: directory,
      encoding: 'utf8',
    });
    execFileSync('tar', ['--extract', '--file', tarball.trim(), member], { cwd: directory });
  }
  return join(directory, member);
}

/** Unpacks a Debian package instead of installing it, because its service would listen on every address. */
export function getDebianProgramPath(packageName: string, program: string): string {
  const directory = join(TOOLS_DIRECTORY, 'debian');
  const path = join(directory, 'usr/bin', program);
  if (!existsSync(path)) {
    for (const name of ['lists/partial', 'cache']) mkdirSync(join(directory, name), { recursive: true });
    const apt = `apt-get -qq -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD/cache"`;
    const script = `${apt} update && ${apt} download ${packageName} && dpkg-deb --extract ${packageName}_*.deb .`;
    execFileSync('sh', ['-c', script], { cwd: directory, stdio: ['ignore', 2, 2] });
  }
  return path;
}
