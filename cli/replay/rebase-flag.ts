import { UsageError } from "../../common/errors.ts";

/** New origins by old, from each `--rebase OLD=NEW`. */
export function originsOf(mappings: string[] = []): Map<string, string> {
  const originOf = (text = ""): string => {
    const url = /^https?:\/\/[^/?#]+\/?$/i.test(text) ? URL.parse(text) : null;
    if (!url) throw new UsageError("--rebase takes two origins, as in http://shop.test=http://127.0.0.1:8080");
    return url.origin;
  };
  return new Map(
    mappings.map((mapping) => [
      originOf(mapping.split("=")[0]),
      originOf(mapping.slice(mapping.indexOf("=") + 1 || Infinity)),
    ]),
  );
}
