import { type JsonObject, stringsIn } from "../../common/json.ts";
import { withOptionsApart } from "./injected-script-patch.ts";
import type { Context, Launcher, loadInternals, ServerContext } from "./playwright-internals.ts";

export type Internals = Pick<ReturnType<typeof loadInternals>, "tools" | "server" | "inprocess">;

export interface RelayedBrowser {
  /** The relay launched it, on this machine. Otherwise its downloads, tabs and cookies are its owner's business. */
  isOurs: boolean;
  /** Where Chromium puts a download before Playwright gives it its name. */
  stagingFolder: string;
}

/** A launch names its session by this switch, since an address among its options might be written down. */
export const SESSION_SWITCH = "--tabtrail-session=";
const PAGE_ATTACH_MS = 10_000;

/**
 * Makes every launch of Chromium a connection to the relay. Playwright then applies each context option as it does in a
 * browser of its own, which it does not over `connectOverCDP`.
 */
export function launchThroughRelay(
  { server, inprocess }: Internals,
  relayed: RelayedBrowser,
  socketUrlOf: (session: string) => string,
): void {
  const { _connection: connection, chromium } = inprocess.playwright;
  const launcher = connection.toImpl(chromium) as Launcher;
  // With this, a launch would go to a Selenium hub.
  delete process.env.SELENIUM_REMOTE_URL;

  launcher._launchProcess = async (progress, options) => {
    // Keeps it from waiting for a first tab, which an isolated user lacks and another user may hold up.
    options.ignoreAllDefaultArgs = true;
    options.downloadsPath ??= relayed.stagingFolder;
    const session = stringsIn(options.args).find((arg) => arg.startsWith(SESSION_SWITCH)) ?? "";
    const transport = await server.WebSocketTransport.connect(
      progress,
      socketUrlOf(session.slice(SESSION_SWITCH.length)),
    );
    const send = transport.send.bind(transport);
    transport.send = (message) => send(withOptionsApart(message));
    const close = (): Promise<void> => transport.closeAndWait();
    const artifactsDir = options.artifactsDir ?? relayed.stagingFolder;
    return { transport, artifactsDir, browserProcess: { close, kill: close } };
  };

  const connect = launcher.connectToTransport.bind(launcher);
  launcher.connectToTransport = async (transport, options, logs) => {
    const context = options.persistent as JsonObject | undefined;
    if (!relayed.isOurs && context?.acceptDownloads === "accept") context.acceptDownloads = "internal-browser-default";
    const browser = await connect(transport, { ...options, maxPageAttachTime: PAGE_ATTACH_MS }, logs);
    // Uploads then go as bytes, which also reach a browser in another container.
    return Object.assign(browser, { _isBrowserCollocatedWithServer: false });
  };
}

/** When any connection leaves, Chromium forgets the download folder and the permissions that it set for all of them. */
export async function restoreSharedSettings(
  { inprocess }: Internals,
  context: Context,
  permissions: unknown,
): Promise<void> {
  const { _options: options, _browser: browser } = inprocess.playwright._connection.toImpl(context) as ServerContext;
  if (permissions) await context.grantPermissions(permissions);
  if (options.acceptDownloads === "internal-browser-default") return;
  const behavior = options.acceptDownloads === "accept" ? "allowAndName" : "deny";
  const { downloadsPath: downloadPath } = browser.options;
  await browser._session.send("Browser.setDownloadBehavior", { behavior, downloadPath, eventsEnabled: true });
}
