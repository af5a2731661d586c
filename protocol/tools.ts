/** What tabtrail needs to know of a tool. Whether it acts is its server's word: see `toolActs`. */
export interface ToolFacts {
  /** It types, so an argument that does not address an element may be its text under a wrong key. */
  types?: true;
  /** It runs the agent's own code. */
  script?: true;
  /** That code runs in the MCP server's process, from where it could rewrite the log. */
  unsafe?: true;
  /** With a `url` argument it goes there. */
  url?: true;
  /** The server reads the files in its `paths` argument. */
  uploads?: true;
  /** Its `value` is a cookie's or a stored item's, and its `key` is no key on the keyboard. */
  storage?: true;
  /** Its result is made of cookies, storage or headers. */
  credentials?: true;
  /** An argument that goes to the page as typed text does. */
  typedKey?: string;
  /** An argument that is kept as a length, whatever it holds. */
  bodyKey?: string;
  /** It only reads, and can be run again without its arguments: as it is, or as a wait of the same length. */
  reads?: "snapshot" | "wait";
}

const each = (names: string, facts: ToolFacts): [string, ToolFacts][] =>
  names.split(/\s+/).map((name) => [name, facts]);

const STORAGE_TOOLS = ["cookie", "localstorage", "sessionstorage"].flatMap((store) =>
  ["get", "set", "list", "delete", "clear"].map((verb) => `browser_${store}_${verb}`),
);

/** The tools of Playwright MCP and chrome-devtools-mcp. A tool that is listed types nothing but its typed arguments. */
export const TOOLS: ReadonlyMap<string, ToolFacts> = new Map([
  ...each(
    `browser_click browser_close browser_drag browser_emulate_media browser_hover browser_mouse_click_xy
    browser_mouse_down browser_mouse_drag_xy browser_mouse_move_xy browser_mouse_up browser_mouse_wheel
    browser_navigate_back browser_network_state_set browser_resize browser_resume browser_select_option
    browser_set_storage_state browser_unroute
    click click_at close_page drag emulate hover resize_page select_page take_screenshot upload_file`,
    {},
  ),
  ...each(
    "browser_type browser_fill_form browser_press_key browser_handle_dialog type_text fill fill_form press_key handle_dialog",
    { types: true },
  ),
  ...each("browser_evaluate browser_run_code evaluate_script", { script: true }),
  ...each("browser_run_code_unsafe", { script: true, unsafe: true }),
  ...each("browser_navigate browser_tabs navigate_page new_page", { url: true }),
  ...each("browser_file_upload", { uploads: true }),
  ...each("browser_drop", { uploads: true, typedKey: "data" }),
  ...each("browser_route", { bodyKey: "body" }),
  ...each(STORAGE_TOOLS.join(" "), { storage: true, credentials: true }),
  ...each("browser_storage_state browser_network_request browser_route_list get_network_request", {
    credentials: true,
  }),
  ...each("browser_snapshot take_snapshot", { reads: "snapshot" }),
  ...each("browser_wait_for", { reads: "wait" }),
]);

export const factsOf = (tool: string): ToolFacts => TOOLS.get(tool) ?? {};

/** The arguments of any tool that hold typed text, and those that hold code. */
export const TYPED_KEYS: ReadonlySet<string> = new Set(["text", "key", "keys", "promptText", "value"]);
export const CODE_KEYS: ReadonlySet<string> = new Set(["function", "code", "script", "expression", "initScript"]);

export const PAGE_TOOL_PREFIX = "webmcp_";

/** A page's own tool. Its arguments mean what the page says they mean, so their names tell us nothing. */
export function isPageTool(tool: string): boolean {
  return tool.startsWith(PAGE_TOOL_PREFIX);
}

/** A page can claim whatever it likes of its own tools. */
export function toolActs(tool: string, readOnlyHint: boolean | undefined): boolean {
  return isPageTool(tool) || readOnlyHint !== true;
}

/** A `javascript:` URL is a script, whatever field carries it. */
export function isScriptUrl(value: unknown): boolean {
  return typeof value === "string" && /^[\0- ]*javascript:/i.test(value.slice(0, 256).replace(/[\t\n\r]/g, ""));
}
