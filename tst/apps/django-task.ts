import { createHash } from "node:crypto";
import { click, FIRST_TAB, fill, loads, type, visit } from "./steps.ts";

const ACCOUNTS = "/admin/kasse/konto/";
const RESET = "/passwort-zuruecksetzen/";
const CARD = "4929173650284412";

/** Signs in, adds and edits an account, changes the password, and then resets it by a mailed link. */
export function djangoTask({ url, password, api }) {
  // These follow from the first password, so a fresh instance that has it expects the same.
  const digest = (what, encoding) => createHash("sha256").update(`${what} ${password}`).digest(encoding);
  const [second, third] = ["second", "third"].map((which) => `Pw${digest(which, "hex").slice(0, 16)} "&/`);
  // With fewer than ten digits, a search for it in base64 would match a report's pictures by chance.
  const code = String(1e9 + (Number.parseInt(digest("code", "hex").slice(0, 12), 16) % 9e9));
  const key = digest("key", "base64").replace(/\W/g, "").slice(0, 32);
  return {
    url,
    hasSeveralSecrets: true,
    steps: [
      visit(`${url}/admin/`, { causes: [loads("/admin/login/?next=/admin/")], page: [FIRST_TAB] }),
      fill({ "Benutzername:": "marta", "Passwort:": password }),
      click(["button", "Anmelden"], { causes: [loads("/admin/")] }),

      click(["link", "Konten"], { causes: [loads(ACCOUNTS)] }),
      click(["link", /^Konto hinzufügen$/i], { causes: [loads(`${ACCOUNTS}add/`)] }),
      fill({ "Inhaber:": "Jonas Weber", "Ort:": "Bremen", "Kartennummer:": CARD }),
      type(["textbox", "Bestätigungscode:"], code),
      type(["textbox", "API-Schlüssel:"], key),
      click(["button", "Sichern"], { causes: [loads(ACCOUNTS)], shows: /Ihr neuer API-Schlüssel/ }),

      // This form comes from the server with the three secrets in it.
      click(["link", "Jonas Weber", 1], { causes: [loads(`${ACCOUNTS}1/change/`)] }),
      type(["textbox", "Ort:"], "Lübeck"),
      click(["button", "Sichern"], { causes: [loads(ACCOUNTS)], shows: /erfolgreich geändert/ }),

      click(["link", "Passwort ändern"], { causes: [loads("/admin/password_change/")] }),
      fill({ "Altes Passwort:": password, "Neues Passwort:": second, "Neues Passwort bestätigen:": second }),
      click(["button", "Mein Passwort ändern"], { causes: [loads("/admin/password_change/done/")] }),
      click(["button", "Abmelden"], { causes: [loads("/admin/logout/")] }),

      click(["link", "Erneut anmelden"], { causes: [loads("/admin/login/?next=/admin/")] }),
      click(["link", /vergessen/], { causes: [loads(RESET)] }),
      type(["textbox", "E-Mail-Adresse:"], "marta@example.test"),
      click(["button", "Mein Passwort zurücksetzen"], { causes: [loads(`${RESET}gesendet/`)] }),
      click(["link", "Zum Postfach"], { causes: [loads("/postfach/")] }),
      // Django moves the link's token into the session, and redirects.
      click(["link", "Weiter zur Kasse"], { causes: [loads(`${RESET}MQ/set-password/`)] }),
      fill({ "Neues Passwort:": third, "Passwort wiederholen:": third }),
      click(["button", "Mein Passwort ändern"], { causes: [loads(`${RESET}fertig/`)] }),
    ],
    outcome: () => api("/state", { method: "POST", body: { password: third } }),
    goal: { accounts: [["Jonas Weber", "Lübeck", CARD, code, key]], hasLastPassword: true },
  };
}
