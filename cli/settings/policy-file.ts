import { isMap, isNode, isScalar, LineCounter, parseDocument } from "yaml";
import { messageOf, UsageError } from "../../common/errors.ts";
import { findJsonComment } from "../../common/find-json-comment.ts";
import { ToolPolicy } from "../../drivers/policy/tool-policy.ts";
import { HostList, type Policy, PolicyError } from "../../protocol/policy.ts";
import { readTextFile } from "../../common/text-file.ts";

export interface LoadedPolicy {
  source: Policy;
  tools: ToolPolicy;
  hosts: string[] | undefined;
}

/** YAML reads JSON too, and unlike JSON.parse it objects to a key given twice, which would drop a rule in silence. */
export async function loadPolicy(path: string): Promise<LoadedPolicy> {
  const lineCounter = new LineCounter();
  const text = readTextFile(path, "the policy");
  const comment = path.endsWith(".json") ? findJsonComment(text) : undefined;
  if (comment) throw new UsageError(`${path}, ${comment}`);
  // Tabs mean nothing between JSON's tokens, and YAML allows them in fewer places.
  const document = parseDocument(
    /^\s*\{/.test(text) ? text.replace(/^\t+/gm, (tabs) => " ".repeat(tabs.length)) : text,
    { lineCounter, prettyErrors: false },
  );
  const at = (offset: number | undefined, message: string): UsageError => {
    const { line, col } = lineCounter.linePos(offset ?? 0);
    return new UsageError(`${path}, line ${line}, column ${col}: ${message}`);
  };
  const [error] = [...document.errors, ...document.warnings];
  if (error)
    throw at(
      error.pos[0],
      error.code === "MULTIPLE_DOCS" ? "a policy is one document, and a second begins here" : error.message,
    );
  if (document.contents === null) throw new UsageError(`${path} is empty; a policy that limits nothing is {}`);

  try {
    const policy = document.toJS() as Policy;
    const tools = await ToolPolicy.compile(policy);
    return { source: policy, tools, hosts: policy.hosts && new HostList(policy.hosts).patterns };
  } catch (thrown) {
    if (!(thrown instanceof PolicyError)) throw new UsageError(`${path}: ${messageOf(thrown)}`);
    const parent: unknown = document.getIn(thrown.path.slice(0, -1), true);
    const key = isMap(parent)
      ? parent.items.find((item) => isScalar(item.key) && item.key.value === thrown.path.at(-1))?.key
      : undefined;
    const node = [key, document.getIn(thrown.path, true), parent].find(isNode);
    throw at(node?.range?.[0], thrown.message);
  }
}
