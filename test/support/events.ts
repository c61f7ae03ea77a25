// Sample events for testing EventBridge rule patterns.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const eventsByFile = Object.fromEntries(
  readdirSync('events')
    .filter((file) => file.endsWith('.json'))
    .map((file) => [file, JSON.parse(readFileSync(join('events', file), 'utf8'))])
    .filter(([, payload]) => 'source' in payload),
);
const [apiCallEvent, nativeEvent] = [
  eventsByFile['create-cluster.json'],
  eventsByFile['cluster-update-succeeded.json'],
];

const samples: Record<string, { source: string; 'detail-type': string; detail: object }> = {
  ...eventsByFile,
  "another service's CreateCluster": { ...apiCallEvent, source: 'aws.ecs' },
  'another EKS call': { ...apiCallEvent, detail: { ...apiCallEvent.detail, eventName: 'DeleteCluster' } },
  'an update that has only started': { ...nativeEvent, 'detail-type': 'EKS Cluster Update Started' },
};

/** The samples as named PutEvents entries. */
export const sampleEntries = Object.entries(samples).map(([name, event]) => ({
  name,
  entry: { Source: event.source, DetailType: event['detail-type'], Detail: JSON.stringify(event.detail) },
}));
