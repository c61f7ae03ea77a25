// oxlint-disable node/no-process-env -- The launcher calls this before it loads the rest of the CLI.
import { devNull } from 'node:os';
import { isAbsolute } from 'node:path';

/**
 * An empty or relative home directory resolves to the working directory, so a checked-out repository could supply bytecode,
 * a kubeconfig's plugin, a Docker credential helper or an AWS `credential_process`. Libraries and plugins read the
 * variables themselves. The user's own directory is no substitute: its credentials may have been excluded on purpose.
 */
export function disableRelativeHome(): void {
  for (const name of ['HOME', 'USERPROFILE']) {
    const directory = process.env[name];
    if (directory === undefined || isAbsolute(directory)) continue;
    process.env[name] = devNull;
    if (directory) console.error(`warning: ${name} is not an absolute path, so no file in the home directory is used.`);
  }
}
