import { randomBytes } from "node:crypto";

/** No page holds it by chance, and it needs escaping in a URL, in JSON and in HTML. */
export const strongPassword = () => `Pw${randomBytes(8).toString("hex")} "&/`;
