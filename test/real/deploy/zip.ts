import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CreateQueueCommand, ReceiveMessageCommand } from '@aws-sdk/client-sqs';
import { beforeAll, describe, expect, test } from 'vitest';
import { runPython, runOffline } from '../../support/moto.ts';
import { type Project } from '../../support/template.ts';
import { FUNCTIONS, CONFIG, sqs } from './fixtures.ts';

export function defineZipTests(getProject: () => Project) {
  describe('the zip', () => {
    const getUnzipDirectory = () => join(getProject().directory, 'unzipped');
    const listFiles = (directory: string) =>
      readdirSync(directory, { recursive: true, withFileTypes: true })
        .filter((entry) => entry.isFile())
        .map(({ parentPath, name }) => join(parentPath, name).slice(directory.length + 1));

    beforeAll(async () => {
      await runPython('-m', 'zipfile', '--extract', getProject().zipFile, getUnzipDirectory());
    });

    test('contains only the bundles and the configuration', () => {
      const bundles = listFiles('dist/functions').map((file) => `dist/functions/${file}`);
      expect(listFiles(getUnzipDirectory()).toSorted()).toEqual([...bundles, 'eks-autoscaler-sync.yaml'].toSorted());
      expect(readFileSync(join(getUnzipDirectory(), 'eks-autoscaler-sync.yaml'), 'utf8')).toBe(CONFIG);
    });

    const evaluateModule = (code: string, env?: NodeJS.ProcessEnv) =>
      runOffline(process.execPath, ['--input-type=module', '--eval', code], env, getUnzipDirectory());

    test.each(FUNCTIONS)('has a handler that loads for %s', async (name) => {
      const code = `console.log(typeof (await import('./dist/functions/${name}.js')).handler)`;
      expect(await evaluateModule(code)).toBe('function\n');
    });

    test('gives a handler the configuration that it was deployed with', async () => {
      const command = new CreateQueueCommand({ QueueName: 'probe.fifo', Attributes: { FifoQueue: 'true' } });
      const { QueueUrl } = await sqs.send(command);
      const context = { awsRequestId: '1', invokedFunctionArn: 'arn:aws:lambda:eu-west-1:111111111111:function:any' };
      const code = `await (await import('./dist/functions/drift-check.js')).handler({}, ${JSON.stringify(context)})`;
      await evaluateModule(code, { QUEUE_URL: QueueUrl, SWEEP_QUEUE_URL: QueueUrl });
      const { Messages = [] } = await sqs.send(new ReceiveMessageCommand({ QueueUrl, MaxNumberOfMessages: 10 }));
      expect(Messages.flatMap(({ Body = '' }) => JSON.parse(Body).account ?? [])).toEqual([
        '111111111111',
        '022222222222',
      ]);
    });
  });
}
