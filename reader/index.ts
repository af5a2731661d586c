export type { ReadOptions } from "./log/entries.ts";
export { toAtif } from "./export/atif.ts";
export { readRequests, toHar } from "./export/har.ts";
export { toPlaywright } from "./export/playwright/test-file.ts";
export { toOtlp } from "./export/otlp.ts";
export { episodesOf, openRun, type Run } from "./export/run.ts";
export type { Filter } from "./analysis/filter.ts";
export type { Finding, FindingKind } from "./analysis/findings.ts";
export { type FollowOptions, followLines, followSteps } from "./analysis/follow.ts";
export { PictureFolder as FrameFolder } from "./log/pictures.ts";
export {
  type CallLine,
  type CommandLine,
  candidatesOf,
  isCall,
  isCommand,
  isTabEvent,
  type TabLine,
} from "./log/model.ts";
export type { Damage } from "./log/parse.ts";
export { readLines, readSteps, type SelectOptions } from "./analysis/read.ts";
export type { Difference, Side } from "./analysis/compare/compare.ts";
export type { LetPass } from "./analysis/compare/counterparts.ts";
export { type DiffSide, type DiffStep, diffRuns, type RunDiff } from "./analysis/compare/diff.ts";
export { type Need, type PlannedCall, planReplay } from "./analysis/compare/plan.ts";
export { type CallRunner, type Divergence, type ReplayOptions, replay } from "./replay/replay.ts";
export type { CallStep, CommandsStep, LineStep, Step } from "./analysis/steps.ts";
export type { Cause } from "./analysis/story/cause.ts";
export type { Listing } from "./analysis/story/listing.ts";
export type { Story } from "./analysis/story/story.ts";
export { summarize } from "./analysis/summarize.ts";
export type { EpisodeTally, Summary, Tally } from "./analysis/summary.ts";
export { Timeline, type TimelineOptions } from "./text/timeline.ts";
export { type Verification, verifyLog } from "./log/verify.ts";
export { Viewer } from "./viewer/viewer.ts";
export { describeCall, describeDecision, describeOutcome, describeTabEvent } from "./log/describe.ts";
