import { asString, isList, isObject, type JsonObject, mapValues } from "../json.ts";
import { namesCredential } from "./url.ts";
import { isScriptUrl, Withholder } from "./withhold.ts";

/** Tools of Playwright MCP and chrome-devtools-mcp that type nothing but their typed arguments. */
const KNOWN_TOOLS = new Set(
  `browser_click browser_close browser_drag browser_drop browser_emulate_media browser_evaluate browser_file_upload
  browser_fill_form browser_handle_dialog browser_hover browser_mouse_click_xy browser_mouse_down browser_mouse_drag_xy
  browser_mouse_move_xy browser_mouse_up browser_mouse_wheel browser_navigate browser_navigate_back
  browser_network_state_set browser_press_key browser_resize browser_resume browser_route browser_run_code_unsafe
  browser_select_option browser_set_storage_state browser_tabs browser_type browser_unroute
  click click_at close_page drag emulate evaluate_script fill fill_form handle_dialog hover navigate_page new_page
  press_key resize_page select_page take_screenshot take_snapshot type_text upload_file`.split(/\s+/),
);
/** An agent that gets such a tool's arguments wrong may have put its text under any other key. */
const TYPING_TOOL = /^(browser_)?(type|type_text|fill|fill_form|press_key|handle_dialog)$/;
const ADDRESSING_KEY = /^(target|element|ref|uid|name|type|action|submitKey|fields|elements|)$/;
const STORAGE_TOOL = /^browser_(cookie|localstorage|sessionstorage)_/;
const PAGE_TOOL_PREFIX = "webmcp_";

const TYPED_KEYS = new Set(["text", "key", "keys", "promptText", "value"]);
export const CODE_KEYS = new Set(["function", "code", "script", "expression", "initScript"]);

/** Page tools' arguments mean what the page says they mean, so their names tell us nothing. */
export function isPageTool(tool: string): boolean {
  return tool.startsWith(PAGE_TOOL_PREFIX);
}

/** Tools whose result is made of cookies, storage or headers. */
export function resultHoldsCredentials(tool: string): boolean {
  return (
    STORAGE_TOOL.test(tool) || /^(browser_(storage_state|network_request|route_list)|get_network_request)$/.test(tool)
  );
}

/** Decides the arguments whose fate depends on what the call went on to do. */
export interface ArgJudge {
  /** A typed argument, and what the call names its field. */
  keepTyped(text: string, field: string): boolean;
  keepCode(): boolean;
  /** Any string of a tool we know nothing about, which it may have typed. */
  keepUnknown(text: string): boolean;
}

/** Before a call ends nothing is decided. A web address is not something that a tool types. */
export const UNDECIDED: ArgJudge = {
  keepTyped: () => false,
  keepCode: () => false,
  keepUnknown: (text) => /^https?:\/\/\S+$/.test(text),
};

const fieldOf = ({ name, element, target }: JsonObject): string => asString(name ?? element ?? target) ?? "";

/** A call's arguments as they may go on record, before scrubbing. `withholder` learns what was taken out. */
export function withholdArgs(
  tool: string,
  args: JsonObject,
  judge: ArgJudge,
  withholder: Withholder = new Withholder(),
): JsonObject {
  const isStorage = STORAGE_TOOL.test(tool);
  const isKnown = isStorage || KNOWN_TOOLS.has(tool);
  const namesMatter = !isStorage && !isPageTool(tool);

  const visit = (value: unknown, key: string, typed: boolean, field: string): unknown => {
    if (value === null || typeof value === "boolean") return value;
    if (/^(extraHttp)?headers$/i.test(key)) return withholder.headers(value);
    if (key === "cookies") return withholder.namedValues(value);
    if ((isStorage && key === "value") || namesCredential(key)) return withholder.credential(value, key);
    if (tool === "browser_route" && key === "body") return withholder.length(value);
    if ((namesMatter && CODE_KEYS.has(key)) || isScriptUrl(value)) {
      // Code is not remembered as withheld: an error that quotes a word of it should stay readable.
      return judge.keepCode() ? value : new Withholder().length(value);
    }

    const isStray = TYPING_TOOL.test(tool) && typeof value === "string" && !ADDRESSING_KEY.test(key);
    const isTyped =
      typed || isStray || (namesMatter && TYPED_KEYS.has(key)) || (tool === "browser_drop" && key === "data");
    if (isList(value)) return value.map((item) => visit(item, "", isTyped, field));
    if (isObject(value)) return mapValues(value, (child, name) => visit(child, name, isTyped, fieldOf(value)));
    const text = typeof value === "string" ? value : JSON.stringify(value);
    const keep = isTyped ? judge.keepTyped(text, field) : isKnown || judge.keepUnknown(text);
    return keep ? value : withholder.length(value);
  };
  return mapValues(args, (value, key) => visit(value, key, false, fieldOf(args)));
}
