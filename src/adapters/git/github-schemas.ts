// The parts of GitHub's responses that Gitea's have too.
import * as z from 'zod';
import type { Commit, PullRequest } from '../../domain/pull-requests/pull-request.ts';
import { bodySchema, shaSchema, timeSchema, webUrlSchema } from './client.ts';

export const defaultBranchSchema = z
  .object({ default_branch: z.string().min(1) })
  .transform((body) => body.default_branch);

const signatureSchema = z.object({ date: timeSchema });

export const commitSchema = z
  .object({
    sha: shaSchema,
    commit: z.object({ message: z.string(), author: signatureSchema, committer: signatureSchema }),
  })
  .transform(({ sha, commit }): Commit => ({
    sha,
    message: commit.message,
    authoredAt: commit.author.date,
    committedAt: commit.committer.date,
  }));

// `repo` is null once a fork has been deleted.
const sideSchema = z.object({
  label: z.string().nullish(),
  sha: z.string(),
  repo: z.object({ id: z.number() }).nullish(),
});

export const pullRequestSchema = z
  .object({
    number: z.number(),
    html_url: webUrlSchema,
    state: z.enum(['open', 'closed']),
    merged_at: z.string().nullish(),
    title: z.string(),
    body: bodySchema,
    head: sideSchema,
    base: sideSchema,
  })
  .transform(
    ({
      number,
      html_url,
      state,
      merged_at,
      title,
      body,
      head,
      base,
    }): PullRequest & { isFromFork: boolean; headLabel?: string } => ({
      number,
      url: html_url,
      state: merged_at ? 'merged' : state,
      title,
      body,
      headSha: head.sha,
      headLabel: head.label ?? undefined,
      isFromFork: head.repo?.id !== base.repo?.id,
    }),
  );
