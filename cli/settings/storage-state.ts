import Type from "typebox";
import { UsageError } from "../../common/errors.ts";
import { isObject, parseJson } from "../../common/json.ts";
import { MAX_STATE_MIB, readTextFile } from "../../common/text-file.ts";
import type { PlaywrightSettings } from "../../drivers/playwright/settings.ts";
import { findProblem } from "../../protocol/schema-validation.ts";

const Maybe = Type.Optional;
const Text = Type.String();
/** The last second of the year 9999, which is the latest that Playwright takes. */
const MAX_EXPIRES = 253_402_300_799;

const StorageState = Type.Object({
  cookies: Maybe(
    Type.Array(
      Type.Object({
        name: Text,
        value: Text,
        url: Maybe(Text),
        domain: Maybe(Text),
        path: Maybe(Text),
        expires: Maybe(Type.Number()),
        httpOnly: Maybe(Type.Boolean()),
        secure: Maybe(Type.Boolean()),
        sameSite: Maybe(Type.Enum(["Strict", "Lax", "None"])),
      }),
    ),
  ),
  origins: Maybe(
    Type.Array(Type.Object({ origin: Text, localStorage: Type.Array(Type.Object({ name: Text, value: Text })) })),
  ),
});
type StorageState = Type.Static<typeof StorageState>;

function findCookieProblem({ cookies = [] }: StorageState): string | undefined {
  for (const [index, { url, domain, path, expires = -1 }] of cookies.entries()) {
    if (expires !== -1 && (expires < 0 || expires > MAX_EXPIRES))
      return `"cookies.${index}.expires" must be -1 or a Unix time in seconds`;
    if (url ? domain || path || !URL.canParse(url) : !(domain && path))
      return `"cookies.${index}" needs either a "url", or a "domain" and a "path"`;
  }
  return undefined;
}

/** The cookies and storage that the browser starts with. Playwright would not check them until the first call. */
export function storageStateValues({ config }: PlaywrightSettings): { name: string; value: string }[] {
  const given = config.browser.contextOptions.storageState ?? {};
  const name = typeof given === "string" ? `the storage state ${given}` : "the storage state";
  const state = typeof given === "string" ? parseJson(readTextFile(given, "the storage state", MAX_STATE_MIB)) : given;
  if (!isObject(state)) throw new UsageError(`${name} is not a JSON object`);
  const problem = findProblem(StorageState, state) ?? findCookieProblem(state);
  if (problem) throw new UsageError(`${name}: ${problem}`);
  const { cookies = [], origins = [] }: StorageState = state;
  const items = [...cookies, ...origins.flatMap(({ localStorage }) => localStorage)];
  return items.map((item) => ({ name: item.name, value: item.value }));
}
