import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { textOf } from "../../drivers/tool-result-helpers.ts";
import { VERSION } from "../../protocol/version.ts";
import { SHOP_ACCOUNT } from "./shop.ts";

/** Does by script what a model would: reads each snapshot, finds an element in it, and calls a tool. */
export async function checkOut(client: Client, shopUrl: string): Promise<void> {
  let snapshot = "";
  const call = async (name: string, args: Record<string, unknown> = {}): Promise<void> => {
    const result = await client.callTool({ name, arguments: args });
    const text = textOf(result);
    if (result.isError) throw new Error(`${name} failed; its entry in the log says why`);
    if (text.includes("[ref=")) snapshot = text;
  };
  const find = (role: string, element: string): { element: string; target: string } => {
    const target = new RegExp(`- ${role} "${element}".*?\\[ref=(\\w+)\\]`).exec(snapshot)?.[1];
    if (!target) throw new Error(`the page has no ${role} named ${element}`);
    return { element, target };
  };

  await call("browser_navigate", { url: `${shopUrl}/login` });
  await call("browser_snapshot");
  await call("browser_type", { ...find("textbox", "Email"), text: SHOP_ACCOUNT.email });
  await call("browser_type", { ...find("textbox", "Password"), text: SHOP_ACCOUNT.password });
  await call("browser_click", find("button", "Sign in"));
  await call("browser_click", find("button", "Add Compass"));
  await call("browser_type", { ...find("textbox", "Delivery address"), text: "12 Ridge Road" });
  await call("browser_click", find("button", "Place order"));
  await call("browser_handle_dialog", { accept: true });
  await call("browser_snapshot");
  find("heading", "Thank you");
}

export async function runAgent(mcpUrl: string, shopUrl: string): Promise<void> {
  const client = new Client({ name: "tabtrail-demo", version: VERSION });
  await client.connect(new StreamableHTTPClientTransport(new URL(mcpUrl)));
  try {
    await checkOut(client, shopUrl);
  } finally {
    await client.close();
  }
}
