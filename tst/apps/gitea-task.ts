import { click, FIRST_TAB, fill, loads, moves, type, visit } from "./steps.ts";

const ISSUE = "/marta/trail/issues/1";
const TOKENS = "/user/settings/applications";
const PROFILE_MENU = ["menu", "Profile and Settings…"];

/** Signs in, makes a repository, opens, comments on and closes an issue, makes an API token, and signs out. */
export const giteaTask = ({ url, user, password, api }) => ({
  url,
  // Gitea's script gives the menus their role. Until it has run, a form would be sent without `fetch`.
  ready: /- menu /,
  steps: [
    visit(url, { causes: [loads("/")], page: [FIRST_TAB] }),
    click(["link", "Sign In"], { causes: [loads("/user/login?redirect_to=%2f")] }),
    fill({ "Username or Email Address *": user, Password: password }),
    // The dashboard's list of repositories writes its filters into the URL when it is mounted.
    click(["button", "Sign In"], { causes: [loads("/")], page: [moves("/")], shows: /no repositories yet/ }),

    click(["link", "New Repository"], { causes: [loads("/repo/create")] }),
    type(["textbox", /^Repository Name/], "trail"),
    click(["button", "Create Repository"], { causes: [loads("/marta/trail")] }),

    // The first link of that name is the navigation bar's.
    click(["link", "Issues", 1], { causes: [loads("/marta/trail/issues")] }),
    click(["link", "New Issue"], { causes: [loads("/marta/trail/issues/new")] }),
    type(["textbox", "Title"], "The path is muddy"),
    // These three are sent by `fetch`. Then a script posts the answer's URL to /-/fetch-redirect, which redirects.
    click(["button", "Create Issue"], { causes: [loads(ISSUE)] }),
    type(["textbox", "Leave a comment"], "Gravel is on its way."),
    click(["button", "Comment"], { causes: [loads(`${ISSUE}#issuecomment-1`)] }),
    click(["button", "Close Issue"], {
      // Any click outside the comment that the URL names clears the fragment, by `location.hash` and `pushState`.
      causes: [moves(`${ISSUE}#%20`), moves(ISSUE), loads(ISSUE)],
      shows: /closed this issue/,
    }),

    click(PROFILE_MENU),
    click(["menuitem", "Settings"], { causes: [loads("/user/settings")] }),
    click(["link", "Applications"], { causes: [loads(TOKENS)] }),
    type(["textbox", "Token Name"], "deploy"),
    click(["radio", "Read"]),
    click(["button", "Generate Token"], { causes: [loads(TOKENS)], shows: /Your new token has been generated/ }),

    click(PROFILE_MENU),
    // A link that is sent by `fetch`, like the three above.
    click(["menuitem", "Sign Out"], { causes: [loads("/")], shows: /link "Sign In"/ }),
  ],
  async outcome() {
    const { title, state, comments } = await api(`/repos${ISSUE}`);
    return { title, state, comments, tokens: (await api(`/users/${user}/tokens`)).map(({ name }) => name) };
  },
  goal: { title: "The path is muddy", state: "closed", comments: 1, tokens: ["deploy"] },
});
