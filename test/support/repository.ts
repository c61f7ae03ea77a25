import { globSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';

/** Writes `files`, by path, into a Git repository in the sandbox's directory. */
export function writeRepository({ directory }, files) {
  for (const [path, content] of Object.entries({ '.git/HEAD': '', ...files })) {
    mkdirSync(dirname(join(directory, 'repo', path)), { recursive: true });
    writeFileSync(join(directory, 'repo', path), content);
  }
  return join(directory, 'repo');
}

/** Every file outside `.git`, including hidden ones. */
export const readRepository = (root) =>
  Object.fromEntries(
    globSync('**/{*,.*}', { cwd: root, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => [
        relative(root, join(parentPath, name)),
        readFileSync(join(parentPath, name), 'utf8'),
      ]),
  );

export const buildHelmRelease = (clusterName = 'prod') => `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: cluster-autoscaler
spec:
  chart:
    spec:
      chart: cluster-autoscaler
      version: "9.46.6"
      sourceRef: { kind: HelmRepository, name: autoscaler }
  values:
    autoDiscovery:
      clusterName: ${clusterName}
    awsRegion: eu-west-1
    extraArgs:
      max-empty-bulk-delete: 5 # per loop
`;
