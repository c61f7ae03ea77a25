import { formatKubectl } from '../../domain/autoscaler/fixes/syntax.ts';
import { type ClusterInfo, formatArn, formatRoleArn } from '../../domain/model/cluster.ts';
import { formatShellCommand } from '../../util/text.ts';

/** Formats the instructions that map the IAM role `roleName` to the Kubernetes group of the same name. */
export function formatRoleMapping(cluster: ClusterInfo, roleName: string): string[] {
  const roleArn = formatRoleArn(cluster, roleName);
  if (!cluster.hasAccessEntries) {
    const editCommand = formatKubectl(
      formatArn(cluster),
      'edit',
      '--namespace',
      'kube-system',
      'configmap',
      'aws-auth',
    );
    return [
      `Then add the role to mapRoles, with \`${editCommand}\`:`,
      `- rolearn: ${roleArn}`,
      `  username: ${JSON.stringify(roleName)}`,
      `  groups: [${JSON.stringify(roleName)}]`,
    ];
  }
  return [
    'Then give the role an access entry:',
    `${formatShellCommand('aws', 'eks', 'create-access-entry', '--region', cluster.region, '--cluster-name', cluster.name)} \\`,
    `  ${formatShellCommand('--principal-arn', roleArn)} \\`,
    `  ${formatShellCommand(`--kubernetes-groups=${roleName}`)}`,
  ];
}
