// Saved Logs Insights queries. Only the log records how an image was selected.
import { PRODUCT } from '../src/domain/model/settings.ts';
import { buildRef, type Resources } from './cloudformation.ts';
import { CLUSTER_FUNCTIONS, formatLogicalId } from './names.ts';

const FALLBACK_FILTER = 'filter event = "image_resolved" and ispresent(fallbackReason)';

export const QUERIES = {
  // `trail` is an array, which Logs Insights displays only as part of `@message`.
  fallbacks: [
    FALLBACK_FILTER,
    'fields @timestamp, cluster, image, source, fallbackReason, @message',
    'sort @timestamp desc',
  ],
  'fallbacks-by-cluster': [
    FALLBACK_FILTER,
    'stats count(*) as times by cluster, image, fallbackReason',
    'sort times desc',
  ],
  'outcomes-of-note': [
    'filter event = "outcome" and status not in ["in-sync", "skipped"]',
    'fields @timestamp, cluster, status, reason, message',
    'sort @timestamp desc',
  ],
};

export const formatQuery = (commands: string[]) => commands.join(' | ');

export const logQueries: Resources = Object.fromEntries(
  Object.entries(QUERIES).map(([name, commands]) => [
    formatLogicalId(`${name}-query`),
    {
      Type: 'AWS::Logs::QueryDefinition',
      Properties: {
        Name: `${PRODUCT}/${name}`,
        // osls creates these log groups.
        LogGroupNames: CLUSTER_FUNCTIONS.map((functionName) => buildRef(formatLogicalId(`${functionName}-log-group`))),
        QueryString: formatQuery(commands),
      },
    },
  ]),
);
