import { click, downloads, FIRST_TAB, loads, moves, press, type, visit } from "./steps.ts";

const item = (name) => ["listitem", new RegExp(`^Name: ${name} `)];
const tree = (path) => [moves(`/lab/tree/${path}`)];
const open = (name, path, shows) => click(item(name), { how: { doubleClick: true }, causes: tree(path), shows });

/**
 * Signs in, looks through folders, writes, names and downloads a file, and signs out. JupyterLab pushes the path of
 * the current document whenever that changes, or with none open, the file browser's folder.
 */
export const jupyterLabTask = ({ url, password, api }) => ({
  url,
  steps: [
    visit(`${url}/lab`, { causes: [loads("/login?next=%2Flab")], page: [FIRST_TAB] }),
    type(["textbox", "Password or token:"], password),
    // Once the app has started, it opens a launcher, which becomes current.
    click(["button", "Log in"], { causes: [loads("/lab")], page: [moves("/lab")], shows: /area content" \[active\]/ }),

    // A folder's path is pushed once its listing has been fetched.
    open("data", "data"),
    open("readings.txt", "data/readings.txt", /12 14 11/),
    click(["generic", "Close readings.txt"], { causes: tree("data") }),
    open("raw", "data/raw"),
    click(["generic", "~/work"], { causes: [moves("/lab")] }),
    open("reports", "reports"),

    // The server makes the file and renames it, and each path is pushed after its answer.
    click(["generic", "Create a new text file"], { causes: tree("reports/untitled.txt"), shows: /textbox \[active\]/ }),
    type(["textbox", ""], "Rain on Tuesday."),
    press("Control+s"),
    type(["textbox", "File name"], "notes.txt"),
    // Signing out with a file unsaved would ask first.
    click(["button", "Rename and Save"], { causes: tree("reports/notes.txt"), shows: /Name: notes.txt Size: 16 B/ }),

    open("summary.txt", "reports/summary.txt", /All is well/),
    click(["tab", "notes.txt"], { causes: tree("reports/notes.txt") }),
    click(item("notes.txt"), { how: { button: "right" } }),
    click(["menuitem", "Download"], { causes: [downloads("notes.txt")] }),

    click(["menuitem", "File"]),
    // Its router leaves the app by pushing the path and reloading.
    click(["menuitem", "Log Out"], { causes: [moves("/logout"), loads("/logout")], shows: /logged out/ }),
  ],
  async outcome() {
    const names = (await api("/contents/reports")).content.map(({ name }) => name);
    return {
      names: names.sort((a, b) => a.localeCompare(b)),
      notes: (await api("/contents/reports/notes.txt")).content,
    };
  },
  goal: { names: ["notes.txt", "summary.txt"], notes: "Rain on Tuesday." },
});
