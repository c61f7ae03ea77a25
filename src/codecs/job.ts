// A queue message, format version 1.
import * as z from 'zod';
import { ACCOUNT_PATTERN, CLUSTER_NAME_PATTERN, REGION_PATTERN } from '../domain/model/cluster.ts';
import { TRIGGERS } from '../domain/releases/image-policy.ts';

export const scopeShape = {
  account: z.string().regex(ACCOUNT_PATTERN, 'expected an account id of 12 digits'),
  region: z.string().regex(REGION_PATTERN, 'expected a region'),
};
export const clusterNameSchema = z.string().regex(CLUSTER_NAME_PATTERN, "expected a cluster's name");
export const updateIdSchema = z.string().regex(/^[\w-]{1,100}$/, "expected an update's id");

/** Names a trigger and a cluster. The name `*` stands for every cluster of the account and region. */
export const jobSchema = z.object({
  ...scopeShape,
  name: z.literal('*').or(clusterNameSchema),
  trigger: z.enum(TRIGGERS),
  updateId: updateIdSchema.optional(),
  force: z.boolean().optional(),
  // The job continues an urgent job's wait for a merge or a maintenance window.
  isFollowUp: z.boolean().optional(),
});
export type Job = z.output<typeof jobSchema>;

/** The whole body of the message that makes a worker send the digests. */
export const DIGEST_JOB = '{"digest":true}';
