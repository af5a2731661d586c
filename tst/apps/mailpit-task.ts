import { back, click, downloads, FIRST_TAB, loads, moves, type, visit } from "./steps.ts";

/** vue-router first saves the scroll position in the entry that it leaves, by `replaceState`, and then pushes. */
const route = (from, to) => ({ causes: [moves(from), moves(to)] });
const mail = (subject) => ["link", new RegExp(subject)];
/** Most names begin with an icon's glyph. */
const button = (name) => ["button", new RegExp(`^. ${name}`)];

const BILLING = "/search?q=tag%3Abilling";
const CRUISE = "/search?q=cruise";

/** Reads, filters, downloads, searches and deletes mail. */
export function mailpitTask({ url, ids, api }) {
  const subjects = ["Reset your password", "Invoice for April", "Invoice for March", "Lunch on Friday"];
  const [reset, april, march, lunch] = subjects.map((subject) => `/view/${ids[subject]}`);
  const read = (subject, from, to) => click(mail(subject), { ...route(from, to), shows: /tabpanel "Text"/ });
  return {
    url,
    steps: [
      // The router replaces the first entry when it is made, and again when it has resolved the first route.
      visit(url, { causes: [loads("/")], page: [FIRST_TAB, moves("/", 2)], shows: /Win a cruise/ }),
      read("Reset your password", "/", reset),
      back({ causes: [moves("/")] }),

      click(["link", /^. billing$/], { ...route("/", BILLING), shows: /1-2 of 2/ }),
      read("Invoice for April", BILLING, april),
      // The next message is pushed once the server has answered the request to delete.
      click(button("Delete$"), { ...route(april, march), shows: /Please pay 40 euros/ }),
      click(button("Return to"), { ...route(march, BILLING), shows: /1-1 of 1/ }),
      click(["link", /^. Inbox/], { ...route(BILLING, "/"), shows: /1-4 of 4/ }),

      read("Lunch on Friday", "/", lunch),
      click(button("Download")),
      click(["link", "Raw message"], { causes: [downloads(`${ids["Lunch on Friday"]}.eml`)] }),
      click(button("Return to"), { ...route(lunch, "/"), shows: /1-4 of 4/ }),

      type(["textbox", "Search"], "cruise", { how: { submit: true }, ...route("/", CRUISE), shows: /1-1 of 1/ }),
      click(button("Delete all")),
      // Likewise after the server's answer.
      click(["button", "Delete"], route(CRUISE, "/")),
    ],
    outcome: async () =>
      (await api("/messages")).messages.map(({ Subject }) => Subject).sort((a, b) => a.localeCompare(b)),
    goal: ["Invoice for March", "Lunch on Friday", "Reset your password"],
  };
}
