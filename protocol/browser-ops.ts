// The ops that drive the browser or read it. `log` says whether one always gets a line, or under a tool call alone.
import Type from "typebox";
import { FilePartSchema } from "./data-plane-schemas.ts";
import {
  CookieSchema,
  DownloadSchema,
  LabelSchema,
  MAX_ORIGINS,
  NewCookiesSchema,
  OpenDialogSchema,
  SitesSchema,
  StoragesSchema,
  TabSchema,
  UserSchema,
} from "./browser-state-schemas.ts";

const Maybe = Type.Optional;
const closed = { additionalProperties: false };
const Text = Type.String();
const Texts = Type.Array(Text);
const Flag = Type.Boolean();
const context = Maybe(Type.String({ description: "A lease's label. Default: the default context" }));
const noGrant = Maybe(Type.Null({ description: "Signed uploads are not served, so bytes come inline" }));
const origins = Maybe(Type.Array(Text, { maxItems: MAX_ORIGINS, description: "Default: each that was seen" }));

const op =
  <Method extends "GET" | "POST", Log extends "acts" | "reads">(method: Method, log: Log) =>
  <In extends Type.TProperties, Out extends Type.TProperties>(request: In, response: Out) => ({
    method,
    log,
    request: Type.Object(request, closed),
    response: Type.Object(response),
  });
const [acts, reads, asks] = [op("POST", "acts"), op("GET", "reads"), op("POST", "reads")];

const pageState = {
  tab: Text,
  url: Text,
  title: Text,
  dialog: Maybe(OpenDialogSchema),
  file_chooser: Maybe(Type.Object({ multiple: Flag })),
};

const InputEvent = Type.Object(
  {
    method: Type.Enum(["Input.dispatchMouseEvent", "Input.dispatchKeyEvent", "Input.insertText"]),
    params: Maybe(Type.Union([Type.Record(Text, Type.Unknown()), Type.Null()])),
  },
  closed,
);

export const BROWSER_OPS = {
  "sites/set": acts({ sites: SitesSchema }, {}),

  navigate: acts({ url: Text }, {}),
  history: acts({ direction: Type.Enum(["back", "forward", "reload"]) }, {}),
  "dialog/answer": acts({ accept: Flag, text: Maybe(Text) }, {}),
  "files/choose": acts({ paths: Type.Array(Text, { maxItems: 1000 }) }, {}),
  "page/viewport": reads({}, { width: Type.Integer(), height: Type.Integer() }),
  "page/state": reads({}, pageState),
  "page/capture": reads({}, { png: Maybe(Text), blank: Maybe(Type.Literal(true)), page: Type.Object(pageState) }),
  "page/input": acts({ events: Type.Array(InputEvent, { maxItems: 10_000 }) }, {}),

  "tabs/list": reads({ context, every: Maybe(Flag) }, { tabs: Type.Array(TabSchema) }),
  "tabs/open": acts({ url: Maybe(Text), background: Maybe(Flag), context }, { tab: Text }),
  "tabs/activate": acts({ tab: Text, context }, {}),
  "tabs/close": acts({ tab: Text, context }, {}),

  "cookies/get": asks({ urls: Maybe(Texts), context }, { cookies: Type.Array(CookieSchema) }),
  "cookies/set": acts({ cookies: NewCookiesSchema, context }, {}),
  "cookies/delete": acts(
    { name: Maybe(Text), domain: Maybe(Text), path: Maybe(Text), context },
    { deleted: Type.Integer() },
  ),
  "local_storage/get": asks({ origins, context }, { origins: StoragesSchema }),
  "local_storage/set": acts({ origins: StoragesSchema, context }, {}),
  "local_storage/clear": acts({ origins, context }, { origins: Texts }),
  "downloads/list": reads({ context }, { downloads: Type.Array(DownloadSchema) }),
  "downloads/get": asks(
    { guid: Text, write_namespace: noGrant, context },
    { download: DownloadSchema, parts: Type.Array(FilePartSchema) },
  ),

  "contexts/lease": acts({ label: LabelSchema }, { context: Text, id: Text }),
  "contexts/grant": acts({ context: Text, user: UserSchema }, { context: Text, grants: Texts }),
  "contexts/release": acts({ context: Text }, { released: Flag }),
  "contexts/list": reads(
    {},
    { contexts: Type.Array(Type.Object({ context: Text, id: Text, made_by: Text, grants: Texts })) },
  ),
};

export type BrowserOp = keyof typeof BROWSER_OPS;
