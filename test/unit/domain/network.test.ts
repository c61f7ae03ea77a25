import { expect, test } from 'vitest';
import { expandNoProxyEntry } from '../../../src/adapters/http/network.ts';
import { assertProxiedHost } from '../../../src/adapters/http/public-hosts.ts';
import { getRegistryOrigin, validateRequestUrl } from '../../../src/adapters/registry/hosts.ts';
import { isScopeOff, listConfiguredRegistries } from '../../../src/config/fleet.ts';

test.for([
  ['example.com', ['example.com', '.example.com']],
  ['.example.com', ['.example.com']],
  ['example.com:8443', ['example.com:8443']],
  ['10.1.2.3', ['10.1.2.3']],
  ['172.16.5.0/12', ['172.16.0.0-172.31.255.255']],
  ['*', ['*']],
])('the NO_PROXY entry %s', ([entry, expectedEntries]) => expect(expandNoProxyEntry(entry)).toEqual(expectedEntries));

test('a proxy does not hide a name that resolves to a local address', async () => {
  await expect(assertProxiedHost(new URL('https://localhost'))).rejects.toThrow('resolves to a local address');
});

const OFF = { match: { region: 'us-*' }, mode: 'off' };

test.for([
  [{ overrides: [OFF] }, true],
  [{ mode: 'off' }, true],
  [{ overrides: [{ ...OFF, match: { region: 'eu-*' } }] }, false],
  [{ overrides: [{ ...OFF, match: { name: 'qa-*' } }] }, false],
  [{ overrides: [OFF, { match: { name: 'prod' }, mode: 'report' }] }, false],
  [{ overrides: [{ match: { name: 'prod' }, mode: 'apply' }, OFF] }, true],
])('with %j, us-east-1 is off: %s', ([config, expected]) => {
  expect(isScopeOff(config, { account: '111111111111', region: 'us-east-1' })).toBe(expected);
});

test.for([
  ['only `registries` names it', { registries: [{ host: 'localhost:5000' }] }, 'https:'],
  [
    'it has a `caFile`',
    {
      autoscalerRegistryURL: { location: 'localhost:5000/k8s' },
      registries: [{ host: 'localhost:5000', caFile: 'ca.pem' }],
    },
    'https:',
  ],
  ['it has no scheme and no `caFile`', { autoscalerRegistryURL: { location: 'localhost:5000/k8s' } }, 'http:'],
])('a local registry may be requested if %s', ([, config, expectedProtocol]) => {
  const registries = listConfiguredRegistries(config);
  const origin = getRegistryOrigin('localhost:5000', registries);
  expect([origin.protocol, validateRequestUrl(origin, origin, registries)]).toEqual([expectedProtocol, {}]);
});
