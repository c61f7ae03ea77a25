#!/usr/bin/env node
// npm only warns about `engines`. Without this check, a missing built-in could stop the CLI in the middle of a rollout.
import { join } from 'node:path';
import { disableRelativeHome } from '../wiring/cli-home.ts';
import { runWithCodeCache } from './code-cache.ts';

const MIN_NODE_MAJOR = 26;

if (Number.parseInt(process.versions.node, 10) < MIN_NODE_MAJOR) {
  console.error(
    `eks-autoscaler-sync requires Node.js ${MIN_NODE_MAJOR} or later, found ${process.versions.node}. Install it from nodejs.org, or run \`nvm install ${MIN_NODE_MAJOR}\`.`,
  );
  process.exitCode = 1;
} else {
  disableRelativeHome();
  // Each command calls other functions, so each has its own cache.
  const command = /^[a-z]+$/.exec(process.argv[2] ?? '')?.[0];
  const isHelp = process.argv.includes('--help') || process.argv.includes('-h');
  runWithCodeCache(join(import.meta.dirname, 'main.js'), command && !isHelp ? command : 'help');
}
