const MAX_PAGES = 1000;

/** Collects the items of an SDK paginator. Throws after `MAX_PAGES` pages, instead of truncating the list. */
export async function collectPages<Page, Item>(
  pages: AsyncIterable<Page>,
  getItems: (page: Page) => Item[] | undefined,
): Promise<Item[]> {
  const itemPages: Item[][] = [];
  for await (const page of pages) {
    if (itemPages.push(getItems(page) ?? []) > MAX_PAGES)
      throw new Error(`the listing has more than ${MAX_PAGES} pages`);
  }
  return itemPages.flat();
}
