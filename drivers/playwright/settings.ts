import { UsageError } from "../../common/errors.ts";
import { isList, isObject, stringsIn } from "../../common/json.ts";
import { LAUNCH_KEYS, type McpConfig, nameOf, type Proxy, valuesByKey } from "./supported-settings.ts";
import { resolveInHost } from "./host-process.ts";
import type { Resolved } from "./resolve-settings.ts";

const NOTHING_GIVEN: Resolved = {
  config: { browser: { launchOptions: {}, contextOptions: { viewport: null } } },
  warnings: [],
};
/** Released command lines pass these to a browser that is running already, so there they get a warning and no refusal. */
const TOLERATED = /\.(headless|chromiumSandbox)$/;

/** Playwright MCP's flags, variables and config file, checked, and sorted by who has to act on them. */
export class PlaywrightSettings {
  readonly config: McpConfig;
  readonly secretsFile: string | undefined;
  readonly warnings: string[];

  /** Throws a `UsageError` that names the first setting that cannot be honoured. */
  static async read(args: readonly string[]): Promise<PlaywrightSettings> {
    return new PlaywrightSettings((await resolveInHost(args)) ?? structuredClone(NOTHING_GIVEN));
  }

  constructor({ config, secretsFile, warnings }: Resolved) {
    this.config = config;
    this.secretsFile = secretsFile;
    this.warnings = warnings;
    const { browser } = config;
    const { args = [], ignoreDefaultArgs } = browser.launchOptions;
    if (ignoreDefaultArgs === true)
      this.refuse("browser.launchOptions.ignoreDefaultArgs", "the relay needs its own switches; list those to drop");
    if (args.some((arg) => /^--?remote-debugging-/.test(arg)))
      this.refuse("browser.launchOptions.args", "a debugging port is a way round the relay; use the cdp op's address");
    // Playwright applies these two to a context of its own making alone.
    for (const key of ["storageState", "clientCertificates"].filter((name) => browser.contextOptions[name])) {
      if (browser.userDataDir) this.refuse(`browser.contextOptions.${key}`, "it cannot go with --user-data-dir");
      browser.isolated = true;
    }
    if (config.allowUnrestrictedFileAccess)
      warnings.push("--allow-unrestricted-file-access opens files to tools, but file: URLs stay closed");
  }

  get proxy(): Proxy | undefined {
    return this.config.browser.contextOptions.proxy ?? this.config.browser.launchOptions.proxy;
  }

  /** Values that must be in no log. */
  get secrets(): string[] {
    const { contextOptions, launchOptions, cdpHeaders } = this.config.browser;
    const { httpCredentials: credentials } = contextOptions;
    const logins = [contextOptions.proxy, launchOptions.proxy, ...(isList(credentials) ? credentials : [credentials])];
    const passwords = logins.map((login) => (isObject(login) ? login.password : undefined));
    const keys = Object.entries(cdpHeaders ?? {}).filter(([name]) => /auth|key|token|cookie/i.test(name));
    return stringsIn([this.config.secrets, passwords, keys.map(([, value]) => value)]);
  }

  /** Files that an agent must neither read nor write over. */
  get protectedPaths(): string[] {
    const { configFile, browser } = this.config;
    return stringsIn([configFile, this.secretsFile, browser.userDataDir, browser.initPage]);
  }

  /** Playwright writes these files as its context closes, so the browser has to outlive it. */
  get writesOnClose(): boolean {
    const { recordHar, recordVideo } = this.config.browser.contextOptions;
    return Boolean(recordHar ?? recordVideo);
  }

  refuse(key: string, why: string): never {
    throw new UsageError(`${nameOf(key)} is refused: ${why}`);
  }

  /** Refuses the first of these keys that was given. */
  refuseAny(keys: readonly string[], why: string): void {
    const values = valuesByKey(this.config);
    const given = keys.find((key) => values.has(key));
    if (given) this.refuse(given, why);
  }

  /** For a browser that is running already, and that `whose` names. */
  refuseLaunching(whose: string): void {
    const why = `${whose} is running already`;
    const values = valuesByKey(this.config);
    for (const key of LAUNCH_KEYS.filter((name) => values.has(name))) {
      if (!TOLERATED.test(key)) this.refuse(key, `${why}; give it where that browser is started`);
      this.warnings.push(`${nameOf(key)} changes nothing, since ${why}`);
    }
    if (this.proxy && !this.config.browser.isolated)
      this.refuse("browser.launchOptions.proxy", `${why}; add --isolated for a context with a proxy of its own`);
  }

  /** For a driver whose relay is someone else's. */
  refuseRelaySettings(): void {
    const keys = ["cdpEndpoint", "cdpHeaders", "cdpTimeout"].map((key) => `browser.${key}`);
    const serving = ["port", "host", "allowedHosts"].map((key) => `server.${key}`);
    this.refuseAny([...keys, ...serving], "it is the relay's setting; give it to tabtrail serve");
    this.refuseLaunching("the relay's browser");
  }
}
