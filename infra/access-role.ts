// The role that the functions assume. Its AWS permissions are read-only; each cluster's RBAC grants write access.
import { PRODUCT } from '../src/domain/model/settings.ts';
import {
  buildAllowStatement,
  buildArn,
  type Resource,
  type RoleOptions,
  buildRole,
  type Value,
} from './cloudformation.ts';

const statements = [
  // These actions do not support resource-level permissions.
  buildAllowStatement(['eks:ListClusters', 'ecr:DescribePullThroughCacheRules'], ['*']),
  buildAllowStatement(
    ['eks:DescribeCluster', 'eks:ListUpdates', 'eks:DescribeUpdate'],
    [buildArn('eks', 'cluster/*', { region: '*' })],
  ),
  // A Deployment can reference a repository in any account. The repository policy must also allow the call.
  buildAllowStatement(
    ['ecr:ListImages', 'ecr:DescribeImages'],
    [buildArn('ecr', 'repository/*', { region: '*', account: '*' })],
  ),
  // Used by audits. Auto Scaling's describe actions do not support resource-level permissions.
  buildAllowStatement(['eks:ListNodegroups'], [buildArn('eks', 'cluster/*', { region: '*' })]),
  buildAllowStatement(['eks:DescribeNodegroup'], [buildArn('eks', 'nodegroup/*', { region: '*' })]),
  buildAllowStatement(['autoscaling:DescribeAutoScalingGroups'], ['*']),
];

export const buildAccessRole = (name: Value, trustStatements: RoleOptions['trustStatements']): Resource =>
  buildRole({
    name,
    description: `Lets ${PRODUCT} read EKS and ECR, and sign in to the clusters that enrol it`,
    trustStatements,
    statements,
  });
