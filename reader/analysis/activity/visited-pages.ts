import type { Cause } from "./cause.ts";
import { groupBy, type Placed } from "./bounded-lists.ts";
import type { NavigationNote } from "./entry-notes.ts";

export interface Page {
  url: string;
  /** The tab showed Chromium's error page for it. */
  failed: boolean;
  visits: number;
  /** The first visit's tab event, and what led there. */
  entry: number;
  cause: Cause;
}

export function pagesOf(navigations: readonly Placed<NavigationNote>[]): Page[] {
  const visits = navigations.filter(({ isSelected, url }) => isSelected && url !== "about:blank");
  return Array.from(groupBy(visits, ({ url, failed }) => `${failed} ${url}`).values(), (group) => {
    const [{ url, failed, order, cause }] = group;
    return { url, failed, visits: group.length, entry: order, cause };
  });
}
