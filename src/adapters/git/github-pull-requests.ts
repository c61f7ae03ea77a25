// The calls that write a pull request, which GitHub and Gitea have in common.
import * as z from 'zod';
import type { GitRepository } from '../../app/pull-requests/ports.ts';
import type { GitClient } from './client.ts';
import { pullRequestSchema } from './github-schemas.ts';

/** `api` is the URL of the repository in the host's API. */
export const createPullRequestWriter = (
  requestJson: GitClient['requestJson'],
  api: string,
): Pick<GitRepository, 'createPullRequest' | 'updatePullRequest'> => ({
  createPullRequest: (head, base, text) =>
    requestJson(pullRequestSchema, 'POST', `${api}/pulls`, { ...text, head, base }),
  async updatePullRequest(number, text, { closes }) {
    await requestJson(z.unknown(), 'PATCH', `${api}/pulls/${number}`, { ...text, ...(closes && { state: 'closed' }) });
  },
});
