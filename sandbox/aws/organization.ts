import type { Response } from '../server.ts';
import { buildOkResponse, getPage } from './responses.ts';

export function createOrganization() {
  /** `units` lists an account's organizational units, outermost first. */
  const accounts: { id: string; state?: string; units?: string[] }[] = [];

  /** The first page is empty, which the API allows for any page. */
  function handleRequest({ NextToken }: { NextToken?: string }): Response {
    if (NextToken === undefined) return buildOkResponse({ Accounts: [], NextToken: '0' });
    const { page, nextToken } = getPage(accounts, NextToken, 20);
    const Accounts = page.map(({ id, state = 'ACTIVE', units = [] }) => ({
      Id: id,
      State: state,
      Paths: [`${['o-a1b2c3d4e5', 'r-ab12', ...units, id].join('/')}/`],
    }));
    return buildOkResponse({ Accounts, NextToken: nextToken });
  }

  return { accounts, handleRequest };
}
