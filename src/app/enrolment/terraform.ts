import { formatHclValue } from '../../domain/autoscaler/fixes/syntax.ts';
import { type ClusterInfo, formatRoleArn } from '../../domain/model/cluster.ts';
import { formatManifests } from './manifests.ts';

/** The access entry and `objects`, for a module whose `aws` and `kubernetes` providers reach `cluster`. */
export function formatEnrolmentTerraform(cluster: ClusterInfo, roleName: string, objects: object[]): string {
  const accessEntry = `resource "aws_eks_access_entry" "eks_autoscaler_sync" {
  cluster_name      = ${formatHclValue(cluster.name)}
  principal_arn     = ${formatHclValue(formatRoleArn(cluster, roleName))}
  kubernetes_groups = ${formatHclValue([roleName])}

  # The group gets its patch permission only after the admission policy exists.
  depends_on = [kubernetes_manifest.eks_autoscaler_sync]
}
`;
  const yaml = formatManifests(objects)
    .replace(/([$%])\{/g, '$1$1{')
    .replace(/^(?=.)/gm, '    ');
  const manifests = `locals {
  eks_autoscaler_sync_objects = [for document in split("\\n---\\n", local.eks_autoscaler_sync_yaml) : yamldecode(document)]

  eks_autoscaler_sync_yaml = <<-MANIFESTS_END
${yaml}  MANIFESTS_END
}

resource "kubernetes_manifest" "eks_autoscaler_sync" {
  for_each = {
    for object in local.eks_autoscaler_sync_objects :
    "\${object.kind}/\${try(object.metadata.namespace, "")}/\${object.metadata.name}" => yamlencode(object)
  }
  manifest = yamldecode(each.value)
}
`;
  return cluster.hasAccessEntries ? `${manifests}\n${accessEntry}` : manifests;
}
