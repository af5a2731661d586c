import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { ignore } from "../../../../common/promise-helpers.ts";
import type { LiveState, ToLive } from "../../../../protocol/live-page-messages.ts";
import { UPDATES_PATH, type Update } from "../../viewer-update-schema.ts";
import { readUpdates } from "../read-updates.ts";
import { type ShownLog, ViewerModelBuilder } from "../viewer-model.ts";
import { StepList } from "../step-list.tsx";
import { BASE, bearing, LiveConnection, openingSession, signIn } from "./connection.ts";
import { Asks, Dialog, onSubmitted, Tabs } from "./panels.tsx";
import { Screen } from "./screen.tsx";

const DRAW_MS = 250;

function Calls({ session }: { session: string }): JSX.Element {
  const [log, setLog] = useState<ShownLog>();
  useEffect(() => {
    const [builder, left] = [new ViewerModelBuilder(true), new AbortController()];
    let timer: ReturnType<typeof setTimeout> | undefined;
    const take = (update: Update): void => {
      builder.add(update);
      timer ??= setTimeout(() => ((timer = undefined), setLog(builder.build())), DRAW_MS);
    };
    readUpdates(`${BASE}/${UPDATES_PATH}`, take, { ...bearing(session), signal: left.signal }).catch(ignore);
    return () => left.abort();
  }, [session]);
  return (
    <section class="steps" aria-label="Calls">
      {log && <StepList log={log} steps={log.steps} index={log.steps.length - 1} />}
    </section>
  );
}

function SignIn({ why, onSession }: { why: string; onSession: (session: string) => void }): JSX.Element {
  const [isWrong, setWrong] = useState(false);
  const submit = async (token: string): Promise<void> => {
    const session = await signIn(token.trim()).catch(ignore);
    if (session) onSession(session);
    setWrong(!session);
  };
  return (
    <form class="empty sign-in" onSubmit={onSubmitted((token) => void submit(token))}>
      <p role="status">{isWrong ? "The relay did not accept that." : why}</p>
      <input type="password" aria-label="Control token" placeholder="Control token" autocomplete="off" />{" "}
      <button type="submit">Open</button>
    </form>
  );
}

function Controls({
  state: { holder, idleS },
  send,
}: {
  state: LiveState;
  send: (message: ToLive) => void;
}): JSX.Element {
  const words = {
    nobody: "The agent has the browser.",
    you: `You have the browser. Your keys and what secret fields hold are withheld, but addresses are on record, and so may be other text that a page shows or sends. Submit before you hand back: secret fields are emptied then. If this page closes, you lose it after ${idleS} s.`,
    another: "Another person has the browser.",
  };
  return (
    <header>
      <span class="brand">tabtrail</span>
      <h1>Live</h1>
      <span class="faint holder" role="status">
        {words[holder]}
      </span>
      <button
        type="button"
        class="control"
        disabled={holder === "another"}
        onClick={() => send({ is: holder === "you" ? "release" : "take" })}
      >
        {holder === "you" ? "Hand back" : "Take over"}
      </button>
    </header>
  );
}

export function Live(): JSX.Element {
  const [session, setSession] = useState<string | null>();
  const [state, setState] = useState<LiveState | null>();
  const [error, setError] = useState<string>();
  const canvas = useRef<HTMLCanvasElement>(null);
  const connection = useRef<LiveConnection>(null);
  const picture = useRef<ImageBitmap>(null);
  const send = (message: ToLive): void => {
    if (message.is !== "input") setError(undefined);
    connection.current?.send(message);
  };
  const draw = (): void => {
    if (!canvas.current || !picture.current) return;
    Object.assign(canvas.current, { width: picture.current.width, height: picture.current.height });
    canvas.current.getContext("2d")?.drawImage(picture.current, 0, 0);
  };

  useEffect(() => void openingSession().then((opened) => setSession(opened ?? null)), []);
  useEffect(() => {
    if (!session) return undefined;
    connection.current = new LiveConnection(session, {
      onMessage: (message) =>
        message && "error" in message ? setError(message.error) : setState(message?.state ?? null),
      onPicture(next) {
        picture.current?.close();
        picture.current = next;
        draw();
      },
    });
    return () => connection.current?.close();
  }, [session]);
  useEffect(draw, [Boolean(state)]);
  useEffect(() => void (document.title = `${state?.asks.length ? "(!) " : ""}Live · tabtrail`), [state?.asks.length]);

  if (session === null)
    return (
      <SignIn
        why="The link that tabtrail prints opens once. The control token opens this page too."
        onSession={setSession}
      />
    );
  if (state === null)
    return (
      <SignIn
        why="The relay does not answer. If it was started again, give its control token."
        onSession={setSession}
      />
    );
  if (!session || !state) return <p class="empty">Connecting…</p>;
  return (
    <>
      <Controls state={state} send={send} />
      <main class="live">
        <Calls session={session} />
        <article>
          {error && <p class="note bad">{error}</p>}
          <Asks state={state} send={send} />
          <Tabs state={state} send={send} />
          <Dialog state={state} send={send} />
          {state.chosen ? (
            <Screen state={state} canvas={canvas} send={send} />
          ) : (
            <p class="empty">The agent has no tab.</p>
          )}
        </article>
      </main>
    </>
  );
}
