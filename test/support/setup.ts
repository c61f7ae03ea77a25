import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach } from 'vitest';
import '../../sandbox/loopback-only.ts';

const directory = mkdtempSync(join(tmpdir(), 'blocked-hosts-'));
const blockedHostsFile = join(directory, 'hosts');
process.env.SANDBOX_BLOCKED_HOSTS_FILE = blockedHostsFile;
writeFileSync(blockedHostsFile, '');

afterEach(() => {
  const hosts = readFileSync(blockedHostsFile, 'utf8');
  writeFileSync(blockedHostsFile, '');
  if (hosts) throw new Error(`The sandbox blocked connections to these non-loopback hosts:\n${hosts}`);
});
afterAll(() => rmSync(directory, { recursive: true }));
