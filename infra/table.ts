import { PRODUCT } from '../src/domain/model/settings.ts';
import { buildArn, type Resource } from './cloudformation.ts';

export const tableArn = buildArn('dynamodb', `table/${PRODUCT}`);

export const table: Resource = {
  Type: 'AWS::DynamoDB::Table',
  // The service can rebuild cluster records and image records, so the table is neither retained nor backed up.
  DeletionPolicy: 'Delete',
  UpdateReplacePolicy: 'Delete',
  Properties: {
    TableName: PRODUCT,
    BillingMode: 'PAY_PER_REQUEST',
    AttributeDefinitions: [
      { AttributeName: 'pk', AttributeType: 'S' },
      { AttributeName: 'sk', AttributeType: 'S' },
    ],
    KeySchema: [
      { AttributeName: 'pk', KeyType: 'HASH' },
      { AttributeName: 'sk', KeyType: 'RANGE' },
    ],
    TimeToLiveSpecification: { AttributeName: 'expiresAt', Enabled: true },
  },
};
