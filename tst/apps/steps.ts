/**
 * The words that tasks are written in. A step is one tool call, with:
 *   causes  the tab events that it leads to, in order
 *   page    the events that the page then makes by itself
 *   shows   what the snapshot holds once the step is over, where the URL does not tell
 */

/** `path` follows the app's origin. `times` is a count, or [least, most] for an event whose number varies. */
const expected =
  (event, within) =>
  (path, times = 1) => ({ event, within, path, times: [times].flat() });

export const loads = expected("navigated", false);
/** A `pushState`, a `replaceState` or a new fragment. */
export const moves = expected("navigated", true);
export const downloads = expected("download", false);

/** Chromium's first tab comes with the first call, unless someone had asked for the browser before. */
export const FIRST_TAB = expected("opened", false)("about:blank", [0, 1]);

/** An element is [role, name], or [role, name, n] for the nth of several. A name is a text or a pattern. */
const label = ([role, name]) => `${role} ${name.source ?? name}`;

export const visit = (url, rest) => ({
  name: "open the app",
  tool: "browser_navigate",
  args: () => ({ url }),
  ...rest,
});

export const back = (rest) => ({ name: "go back", tool: "browser_navigate_back", args: () => ({}), ...rest });

export const press = (key, rest) => ({
  name: `press ${key}`,
  tool: "browser_press_key",
  args: () => ({ key }),
  ...rest,
});

export const click = (element, { how = {}, ...rest } = {}) => ({
  name: `click ${label(element)}`,
  tool: "browser_click",
  elements: [element],
  args: ([target]) => ({ element: label(element), target, ...how }),
  ...rest,
});

export const type = (element, text, { how = {}, ...rest } = {}) => ({
  name: `type in ${label(element)}`,
  tool: "browser_type",
  elements: [element],
  args: ([target]) => ({ element: label(element), target, text, ...how }),
  ...rest,
});

/** `values` is each textbox's text by its name. */
export const fill = (values) => ({
  name: "fill the form",
  tool: "browser_fill_form",
  elements: Object.keys(values).map((name) => ["textbox", name]),
  args: (targets) => ({
    fields: Object.entries(values).map(([name, value], at) => ({ name, type: "textbox", target: targets[at], value })),
  }),
});
