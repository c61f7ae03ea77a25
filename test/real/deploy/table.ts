import { expect, test } from 'vitest';
import { runAwsCli } from '../../support/moto.ts';
import { type Project } from '../../support/template.ts';

export function defineTableTests(getProject: () => Project) {
  test('the table is billed on demand, and its items expire', async () => {
    const { Table } = await runAwsCli('dynamodb', 'describe-table', '--table-name', 'eks-autoscaler-sync');
    expect(Table).toMatchObject({
      KeySchema: [
        { AttributeName: 'pk', KeyType: 'HASH' },
        { AttributeName: 'sk', KeyType: 'RANGE' },
      ],
      AttributeDefinitions: [
        { AttributeName: 'pk', AttributeType: 'S' },
        { AttributeName: 'sk', AttributeType: 'S' },
      ],
      BillingModeSummary: { BillingMode: 'PAY_PER_REQUEST' },
    });
    // moto drops this property.
    expect(getProject().readTemplate().Resources.Table?.Properties.TimeToLiveSpecification).toEqual({
      AttributeName: 'expiresAt',
      Enabled: true,
    });
  });
}
