import type { LineBody } from "../../protocol/log-line-schemas.ts";
import type { RequestLine } from "../../protocol/request-line-schema.ts";

/** The recorder's own privacy code, which a reader may not import. The command line passes it in. */
export interface Privacy {
  observer: {
    line(body: LineBody): void;
    request(line: RequestLine): void;
    response(text: string, mimeType: string): void;
    consoleValue(text: string): void;
  };
  redactor: {
    line(body: LineBody): object;
    request(line: RequestLine): RequestLine;
    response(text: string, mimeType: string): string;
    consoleValue(text: string): string;
    text(text: string, limit: number): string;
  };
  store: {
    /** The values that the user named, or named the key of. */
    named: Iterable<string>;
    /** Replaces the known secrets in a text, and changes nothing else. */
    scrub(text: string): string;
    spansIn(text: string): [from: number, to: number][];
    learn(value: string): void;
  };
}
