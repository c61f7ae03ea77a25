// The AWS CLI commands that change the tags of an Auto Scaling group or a managed node group.
import { formatExcerpt, formatShellCommand } from '../../util/text.ts';
import type { ManagedGroup } from './resources.ts';

export interface TaggedResource {
  /** The subject of a finding's message. */
  description: string;
  formatSetCommand: (key: string, value: string) => string;
  formatDeleteCommand: (key: string) => string;
}

// Tags are passed as JSON, because the AWS CLI's shorthand syntax splits a value at a comma.
export function createScalingGroupResource(region: string, name: string): TaggedResource {
  const formatAwsCommand = (command: string, tag: object): string =>
    formatShellCommand(
      'aws',
      'autoscaling',
      command,
      '--region',
      region,
      '--tags',
      JSON.stringify([{ ResourceId: name, ResourceType: 'auto-scaling-group', ...tag }]),
    );
  return {
    description: `The Auto Scaling group ${formatExcerpt(name)}`,
    formatSetCommand: (Key, Value) =>
      formatAwsCommand('create-or-update-tags', { Key, Value, PropagateAtLaunch: false }),
    formatDeleteCommand: (Key) => formatAwsCommand('delete-tags', { Key }),
  };
}

export function createManagedGroupResource(region: string, { name, arn }: ManagedGroup): TaggedResource {
  const formatAwsCommand = (command: string, ...args: string[]): string =>
    formatShellCommand('aws', 'eks', command, '--region', region, '--resource-arn', arn, ...args);
  return {
    description: `The managed node group ${formatExcerpt(name)}`,
    formatSetCommand: (key, value) => formatAwsCommand('tag-resource', '--tags', JSON.stringify({ [key]: value })),
    formatDeleteCommand: (key) => formatAwsCommand('untag-resource', '--tag-keys', key),
  };
}
