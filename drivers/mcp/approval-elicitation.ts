import { ProtocolErrorCode } from "@modelcontextprotocol/server";
import { isObject } from "../../common/json.ts";
import type { Agent } from "../backend/agent-capabilities.ts";
import type { Ask } from "../policy/approval.ts";

/** Puts approvals to a person as a form, where the client shows forms. A bare `elicitation: {}` means that it does. */
export function approvalsBy(agent: Agent): Ask | undefined {
  const { elicitation } = agent.capabilities;
  if (!isObject(elicitation) || (elicitation.form === undefined && elicitation.url !== undefined)) return undefined;
  return (message, signal) => {
    // No fields, so that accepting is the one way to say yes.
    const params = { mode: "form", message, requestedSchema: { type: "object", properties: {} } };
    return agent.ask({ method: "elicitation/create", params }, signal).then(
      ({ action }) => (action === "accept" ? "approved" : action === "decline" ? "declined" : "cancelled"),
      (error: unknown) =>
        isObject(error) && error.code === ProtocolErrorCode.MethodNotFound ? "not_asked" : "cancelled",
    );
  };
}
