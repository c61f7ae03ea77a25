// Resource names shared by serverless.yml, the hub template and the member template.
import { PRODUCT } from '../src/domain/model/settings.ts';

export const FUNCTIONS = ['on-eks-event', 'drift-check', 'backfill', 'worker'] as const;
export type FunctionName = (typeof FUNCTIONS)[number];

/** The functions that assume the access role and connect to clusters. */
export const CLUSTER_FUNCTIONS: FunctionName[] = ['worker', 'backfill'];

export const formatResourceName = (name: string) => `${PRODUCT}-${name}`;

export const MEMBER_BUS_NAME = formatResourceName('members');

export const formatLogGroupName = (name: FunctionName) => `/aws/lambda/${formatResourceName(name)}`;

export const formatFunctionRoleName = (name: FunctionName, region: string) => `${formatResourceName(name)}-${region}`;

/** Converts `drift-check-role` to `DriftCheckRole`. */
export const formatLogicalId = (name: string) =>
  name.replace(/(?:^|-)(\w)/g, (_, letter: string) => letter.toUpperCase());
