const MAX_PAGES = 200;
const MAX_TAGS = 100_000;

/** Throws if a listing exceeds the limits, as one whose pages form a cycle does. The partial listing is discarded. */
export function assertListingSize(pageCount: number, tagCount: number): void {
  if (pageCount > MAX_PAGES) throw new Error(`the tag list has more than ${MAX_PAGES} pages`);
  if (tagCount > MAX_TAGS) throw new Error(`the tag list has more than ${MAX_TAGS} tags`);
}
