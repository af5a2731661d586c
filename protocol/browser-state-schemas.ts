// What a browser holds, as the ops, the record and the data plane give and take it.
import Type from "typebox";

const Maybe = Type.Optional;
const closed = { additionalProperties: false };
const Text = Type.String();
const Flag = Type.Boolean();
const orNull = <S extends Type.TSchema>(schema: S) => Type.Union([schema, Type.Null()]);
/** Other tools write `null` for what they leave out. */
const maybeNull = <S extends Type.TSchema>(schema: S) => Maybe(orNull(schema));

export const LabelSchema = Type.String({ pattern: "^[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?$" });
export const UserSchema = Type.String({ minLength: 1, maxLength: 256, description: "A CDP user's name" });

const SameSite = Type.Enum(["Strict", "Lax", "None"]);
const PartitionKey = Type.Object({ topLevelSite: Text, hasCrossSiteAncestor: Flag }, closed);

export const CookieSchema = Type.Object({
  name: Text,
  value: Text,
  domain: Text,
  path: Text,
  expires: Type.Number({ description: "Epoch seconds; -1 lasts until the browser closes" }),
  httpOnly: Flag,
  secure: Flag,
  sameSite: SameSite,
  partitionKey: Maybe(PartitionKey),
});

export const NewCookiesSchema = Type.Array(
  Type.Object(
    {
      name: Text,
      value: Text,
      url: maybeNull(Text),
      domain: maybeNull(Text),
      path: maybeNull(Text),
      expires: maybeNull(Type.Number()),
      max_age: maybeNull(Type.Number()),
      httpOnly: maybeNull(Flag),
      secure: maybeNull(Flag),
      sameSite: maybeNull(SameSite),
      partitionKey: maybeNull(PartitionKey),
    },
    closed,
  ),
  { maxItems: 4000 },
);

export const MAX_ORIGINS = 256;
export const StoragesSchema = Type.Array(
  Type.Object({ origin: Text, localStorage: Type.Array(Type.Object({ name: Text, value: Text }, closed)) }, closed),
  { maxItems: MAX_ORIGINS },
);

const tab = { id: Text, url: Text, title: Text, opened_at: Text, opener: orNull(Text), context: orNull(Text) };
export const TabSchema = Type.Object({ ...tab, active: Flag });
export const ClosedTabSchema = Type.Object({
  ...tab,
  closed_at: Text,
  closed_by: Type.Enum(["agentenv", "unknown", "exit", "stop"]),
});

export const DownloadSchema = Type.Object({
  guid: Text,
  url: Text,
  filename: Text,
  state: Type.Enum(["inProgress", "completed", "canceled"]),
  started_at: Text,
  ended_at: orNull(Text),
  path: orNull(Text),
  size: orNull(Type.Integer()),
  sha256: orNull(Text),
  context: orNull(Text),
});

export const OpenDialogSchema = Type.Object({ type: Text, message: Text, default_text: Text });
export const DialogSchema = Type.Object({
  ...OpenDialogSchema.properties,
  tab: orNull(Text),
  url: Text,
  opened_at: Text,
  answer: orNull(Type.Enum(["accepted", "dismissed"])),
  by: orNull(Type.Enum(["agentenv", "agent"])),
  answered_at: orNull(Text),
  input: orNull(Text),
});

export const StartTabSchema = Type.Object({
  tab: Text,
  url: Text,
  load_ms: Type.Integer(),
  outcome: Type.Enum(["loaded", "failed", "timed_out"]),
  final_url: orNull(Text),
  status: orNull(Type.Integer()),
  error: orNull(Text),
  site: orNull(Text),
});

export const LaunchSchema = Type.Object({
  at: Text,
  event: Type.Enum(["launch", "stop", "exit"]),
  pid: orNull(Type.Integer()),
  cause: orNull(Text),
  code: orNull(Type.Integer()),
  signal: orNull(Text),
});

export const ConnectionSchema = Type.Object({
  connection: Type.Integer({ description: "As its commands' lines name it" }),
  user: Text,
  opened_at: Text,
  closed_at: Maybe(Text),
  context: Maybe(Text),
  guarded: Type.Array(Type.Object({ method: Text, did: Type.Enum(["refused", "closed"]), at: Text })),
});

export const SitesSchema = Type.Array(
  Type.Object(
    { name: Type.String({ minLength: 1 }), domains: Type.Array(Type.String({ minLength: 1 }), { minItems: 1 }) },
    closed,
  ),
);

const seed = {
  cookies: maybeNull(NewCookiesSchema),
  local_storage: maybeNull(StoragesSchema),
  origins: maybeNull(StoragesSchema),
  tabs: maybeNull(Type.Array(Type.Object({ url: Text, active: maybeNull(Flag) }), { maxItems: 64 })),
};
const ContextSeed = Type.Object({ ...seed, made_by: maybeNull(UserSchema), grants: maybeNull(Type.Array(UserSchema)) });
/** What `data/add` takes. It is open, so that an export loads as it is. `origins` is Playwright's word for storage. */
export const SeedSchema = Type.Object({ ...seed, contexts: maybeNull(Type.Record(Text, ContextSeed)) });

const held = {
  cookies: Type.Array(CookieSchema),
  local_storage: StoragesSchema,
  tabs: Type.Array(TabSchema),
  downloads: Type.Array(DownloadSchema),
};
/** What `data/get` gives as `browser-state.json`. */
export const BrowserStateSchema = Type.Object({
  ...held,
  closed_tabs: Type.Array(ClosedTabSchema),
  clock: Type.Object({ mode: Type.Literal("real"), now: Text }),
  start_tabs: Type.Array(StartTabSchema),
  contexts: Type.Record(Text, Type.Object({ made_by: Text, grants: Type.Array(Text), ...held })),
});

export type Cookie = Type.Static<typeof CookieSchema>;
export type NewCookie = Type.Static<typeof NewCookiesSchema>[number];
export type OriginStorage = Type.Static<typeof StoragesSchema>[number];
export type TabInfo = Type.Static<typeof TabSchema>;
export type ClosedTab = Type.Static<typeof ClosedTabSchema>;
export type Download = Type.Static<typeof DownloadSchema>;
export type OpenDialog = Type.Static<typeof OpenDialogSchema>;
export type Dialog = Type.Static<typeof DialogSchema>;
export type StartTab = Type.Static<typeof StartTabSchema>;
export type Launch = Type.Static<typeof LaunchSchema>;
export type Connection = Type.Static<typeof ConnectionSchema>;
export type Site = Type.Static<typeof SitesSchema>[number];
export type Seed = Type.Static<typeof SeedSchema>;
export type BrowserState = Type.Static<typeof BrowserStateSchema>;

export interface StorageState {
  cookies: (Omit<Cookie, "partitionKey"> & { partitionKey?: string })[];
  origins: OriginStorage[];
}

/** The same cookies and storage as Playwright's `storageState`, which spells a cookie's partition its own way. */
export function asStorageState(state: Pick<BrowserState, "cookies" | "local_storage">): StorageState {
  const cookies = state.cookies.map(({ partitionKey: key, ...cookie }) => ({
    ...cookie,
    ...(key && { partitionKey: key.topLevelSite, _crHasCrossSiteAncestor: key.hasCrossSiteAncestor }),
  }));
  return { cookies, origins: state.local_storage };
}
