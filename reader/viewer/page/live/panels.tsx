import type { JSX } from "preact";
import type { LiveState, ToLive } from "../../../../protocol/live-page-messages.ts";
import { Value } from "../json-value.tsx";

interface Props {
  state: LiveState;
  send: (message: ToLive) => void;
}

/** Gives what a form's one field holds. */
export function onSubmitted(take: (text: string) => void): (event: Event) => void {
  return (event) => {
    event.preventDefault();
    take((event.currentTarget as HTMLFormElement).querySelector("input")?.value ?? "");
  };
}

export function Asks({ state: { asks, holder }, send }: Props): JSX.Element {
  const button = (label: string, message: ToLive): JSX.Element => (
    <button type="button" onClick={() => send(message)}>
      {label}
    </button>
  );
  return (
    <>
      {asks.map(({ entry, role, kind, text }) => (
        <div key={entry} class="note warn ask" role="alert">
          <p>
            <b>
              {kind === "help"
                ? `The agent ${JSON.stringify(role)} asks for help, in its own words:`
                : "An approval is wanted:"}
            </b>
            <br />
            <Value value={text} />
          </p>
          {kind === "approval" && button("Approve", { is: "answer", entry, yes: true })}
          {(kind === "approval" || holder === "nobody") && button("Decline", { is: "answer", entry, yes: false })}
        </div>
      ))}
    </>
  );
}

/** A host with a dot or a port. The relay refuses whatever else has no scheme, such as words to search for. */
const BARE_ADDRESS = /^(localhost|[^\s/@:]+(\.[^\s/@:]+|:\d+)|\[[\da-f:]+\])(:\d+)?([/?#]|\s*$)/i;

export function Tabs({ state: { tabs, chosen, holder, privateTabs }, send }: Props): JSX.Element {
  const url = tabs.find(({ id }) => id === chosen)?.url ?? "";
  const go = (to: string): void =>
    send({ is: "input", method: "Page.navigate", params: { url: BARE_ADDRESS.test(to) ? `https://${to}` : to } });
  return (
    <>
      <nav class="tabs" aria-label="Tabs">
        {tabs.map(({ id, title, url: at }) => (
          <button
            type="button"
            key={id}
            title={at}
            aria-pressed={id === chosen}
            onClick={() => send({ is: "choose", tab: id })}
          >
            {title || at}
          </button>
        ))}
      </nav>
      {privateTabs && (
        <details class="private">
          <summary>Your other tabs, which the agent cannot see: {privateTabs.length}</summary>
          {privateTabs.map(({ id, title, url: at }) => (
            <p class="item" key={id}>
              <span class="what" title={at}>
                {title || at}
              </span>
              <button type="button" onClick={() => send({ is: "hand", tab: id })}>
                Hand to the agent
              </button>
            </p>
          ))}
        </details>
      )}
      <form class="address" onSubmit={onSubmitted(go)}>
        <input key={`${chosen} ${url}`} aria-label="Address" defaultValue={url} readOnly={holder !== "you"} />
      </form>
    </>
  );
}

export function Dialog({ state: { dialog, holder }, send }: Props): JSX.Element | null {
  if (!dialog) return null;
  const answer = (params: { accept: boolean; promptText?: string }): void =>
    send({ is: "input", method: "Page.handleJavaScriptDialog", params });
  const isPrompt = dialog.type === "prompt";
  return (
    <form
      class="note running ask"
      aria-label="Dialog"
      onSubmit={onSubmitted((promptText) => answer({ accept: true, ...(isPrompt && { promptText }) }))}
    >
      <p>
        <b>The page says:</b> <Value value={dialog.message || "Leave this page?"} />
      </p>
      {isPrompt && (
        <input aria-label="Answer" autocomplete="off" defaultValue={dialog.default_text} disabled={holder !== "you"} />
      )}
      <button type="submit" disabled={holder !== "you"}>
        OK
      </button>
      <button type="button" disabled={holder !== "you"} onClick={() => answer({ accept: false })}>
        Cancel
      </button>
    </form>
  );
}
