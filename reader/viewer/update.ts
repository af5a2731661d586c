import type { PictureRecord } from "../../protocol/frames.ts";
import type { Line } from "../../protocol/lines.ts";

/** What the viewer's page is told: over a stream when it is served, and in script elements in a report. */
export interface Update {
  name?: string;
  /** Entries that have ended, in any order. */
  lines?: Line[];
  /** Numbers of damaged lines. */
  damage?: number[];
  frames?: PictureRecord[];
  /** `data:` URLs by file name. */
  pictures?: Record<string, string>;
  /** Replaces the last list of entries that are under way. */
  running?: Line[];
  /** Set once everything written so far has been sent. */
  state?: "live" | "still";
  error?: string;
}

export const UPDATES_PATH = "updates";
export const UPDATE_CLASS = "update";
