import { describe, expect } from 'vitest';
import { PUBLISHED_TAGS } from '../../sandbox/registry.ts';
import { ECR_HOST, MIRROR_KEY, MIRROR_REPOSITORY, test, UPSTREAM } from '../support/sandbox.ts';

describe('resolve', () => {
  test('prints the bundled tag and warns if the registry denies the listing', async ({ realTimeSandbox }) => {
    realTimeSandbox.traffic.injectFault({ service: 'registry' }, { status: 401 });
    expect(await realTimeSandbox.runCli(['resolve', '--kubernetes-version', '1.35'])).toMatchObject({
      code: 0,
      stdout: `${UPSTREAM}:v1.35.0\n`,
      stderr: expect.stringMatching(
        /^warning not-checked: Could not list the tags of.*returned\sHTTP\s401, and no login is configured for it,\s+by\s+`docker\s+login`.*\.\n$/s,
      ),
    });
  });

  test.for(['1.33', 'v1.33', 'v1.33.7-eks-3025e55'])(
    'prints the image for %s',
    async (version, { realTimeSandbox }) => {
      expect(await realTimeSandbox.runCli(['resolve', '--kubernetes-version', version])).toMatchObject({
        code: 0,
        stdout: `${UPSTREAM}:v1.33.10\n`,
        stderr: '',
      });
    },
  );

  test('keeps the fallback out of standard output, and logs it under --verbose', async ({ realTimeSandbox }) => {
    const { json, stderr } = await realTimeSandbox.runCli([
      'resolve',
      '--kubernetes-version',
      '1.36',
      '--json',
      '--verbose',
    ]);
    expect(json()).toEqual({ image: `${UPSTREAM}:v1.35.0` });
    expect(JSON.parse(stderr)).toMatchObject({
      level: 'WARN',
      event: 'image_resolved',
      fallbackReason: 'no-matching-tag',
    });
  });

  test('lists ECR as the caller, and uses --tag without a registry call', async ({ realTimeSandbox }) => {
    await realTimeSandbox.configure('');
    realTimeSandbox.aws.ecr.repositories.set(MIRROR_KEY, PUBLISHED_TAGS);
    const resolveArgs = ['resolve', '--kubernetes-version', '1.35', '--registry', `https://${ECR_HOST}/`];
    expect((await realTimeSandbox.runCli([...resolveArgs, '--tag', 'v1.35'])).stdout).toBe(
      `${MIRROR_REPOSITORY}:v1.35\n`,
    );
    expect(realTimeSandbox.traffic.calls).toEqual([]);
    expect((await realTimeSandbox.runCli(resolveArgs)).stdout).toBe(`${MIRROR_REPOSITORY}:v1.35.2\n`);
  });

  test.for([
    [['--kubernetes-version', '1.3'], 1, /expected a version such as 1.35, found "1.3"/],
    [['--kubernetes-version', '1.20'], 1, /No image for Kubernetes 1.20/],
    [['--kubernetes-version', '1.35', '--tag', 'a b'], 1, /--tag: expected an image tag/],
    [['--kubernetes-version', '1.35', '--tag', 'v1.36.0'], 2, /newer than Kubernetes 1.35/],
  ])('rejects %j', async ([args, code, expectedError], { realTimeSandbox }) => {
    expect(await realTimeSandbox.runCli(['resolve', ...args])).toMatchObject({
      code,
      stdout: '',
      stderr: expect.stringMatching(expectedError),
    });
  });
});
