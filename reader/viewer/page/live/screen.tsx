import type { JSX, RefObject } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { JsonObject } from "../../../../common/json.ts";
import type { LiveState, ToLive } from "../../../../protocol/live-page-messages.ts";

const BUTTONS = ["left", "middle", "right", "back", "forward"];
const MOVE_MS = 30;
const LINE_PIXELS = 40;
/** On a Mac these are the system's doing and not the page's, and the browser may be on another system. */
const COMMANDS: Record<string, string> = { a: "selectAll", z: "undo", y: "redo", x: "cut", c: "copy" };

const modifiersOf = ({ altKey, ctrlKey, metaKey, shiftKey }: MouseEvent | KeyboardEvent): number =>
  Number(altKey) | (Number(ctrlKey) << 1) | (Number(metaKey) << 2) | (Number(shiftKey) << 3);

interface ScreenProps {
  state: LiveState;
  canvas: RefObject<HTMLCanvasElement | null>;
  send: (message: ToLive) => void;
}

/** The tab's picture. For the holder, a field that cannot be seen takes the keys, since a canvas takes no paste or composed text. */
export function Screen({ state: { holder, viewport }, canvas, send }: ScreenProps): JSX.Element {
  const keys = useRef<HTMLTextAreaElement>(null);
  const movedAt = useRef(0);
  const input = (method: string, params: JsonObject): void => send({ is: "input", method: `Input.${method}`, params });
  useLayoutEffect(() => keys.current?.focus({ preventScroll: true }), [holder]);

  const onMouse = (type: string, event: MouseEvent, more: JsonObject = {}): void => {
    const picture = canvas.current;
    if (holder !== "you" || !picture) return;
    event.preventDefault();
    const box = picture.getBoundingClientRect();
    const { width, height } = viewport ?? picture;
    const x = Math.round(((event.clientX - box.x) / box.width) * width);
    const y = Math.round(((event.clientY - box.y) / box.height) * height);
    input("dispatchMouseEvent", { type, x, y, buttons: event.buttons, modifiers: modifiersOf(event), ...more });
  };
  const onButton = (type: string) => (event: MouseEvent) => {
    keys.current?.focus({ preventScroll: true });
    onMouse(type, event, { button: BUTTONS[event.button], clickCount: event.detail });
  };
  const onMove = (event: MouseEvent): void => {
    if (event.timeStamp - movedAt.current < MOVE_MS) return;
    movedAt.current = event.timeStamp;
    onMouse("mouseMoved", event, { button: event.buttons & 1 ? "left" : "none" });
  };
  const onWheel = (event: WheelEvent): void => {
    const scale = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : LINE_PIXELS;
    onMouse("mouseWheel", event, { deltaX: event.deltaX * scale, deltaY: event.deltaY * scale });
  };

  const onKey = (event: KeyboardEvent): void => {
    const { key, code, keyCode, ctrlKey, metaKey, shiftKey, isComposing, type, repeat } = event;
    const isShortcut = (ctrlKey || metaKey) && !event.getModifierState("AltGraph");
    const isPaste = (isShortcut && key.toLowerCase() === "v") || (shiftKey && key === "Insert");
    if (isComposing || isPaste || /^(Dead|Process|Unidentified)$/.test(key) || keyCode === 229) return;
    event.preventDefault();
    if (key === "Escape" && shiftKey) return keys.current?.blur();
    const text = isShortcut || type === "keyup" ? "" : key === "Enter" ? "\r" : Array.from(key).length === 1 ? key : "";
    const command = metaKey && type === "keydown" && COMMANDS[key];
    input("dispatchKeyEvent", {
      type: type === "keyup" ? "keyUp" : text ? "keyDown" : "rawKeyDown",
      key,
      code,
      windowsVirtualKeyCode: keyCode,
      // With AltGr, a key that types a character says that Control and Alt are down.
      modifiers: text && key !== "Enter" ? modifiersOf(event) & 8 : modifiersOf(event),
      autoRepeat: repeat,
      ...(text && { text }),
      ...(command && { commands: [command] }),
    });
  };
  const insert = (text: string | undefined): void => {
    if (keys.current) keys.current.value = "";
    if (text !== undefined) input("insertText", { text });
  };
  const composing = {
    oncompositionupdate: ({ data: text }: CompositionEvent) =>
      input("imeSetComposition", { text, selectionStart: text.length, selectionEnd: text.length }),
    oncompositionend: ({ data }: CompositionEvent) => insert(data),
  };

  return (
    <div class={holder === "you" ? "screen held" : "screen"}>
      <canvas
        ref={canvas}
        role="img"
        aria-label="The tab"
        onPointerDown={({ currentTarget, pointerId }) => currentTarget.setPointerCapture(pointerId)}
        onMouseDown={onButton("mousePressed")}
        onMouseUp={onButton("mouseReleased")}
        onMouseMove={onMove}
        onWheel={onWheel}
        onContextMenu={(event) => holder === "you" && event.preventDefault()}
      />
      {holder === "you" && (
        <textarea
          ref={keys}
          aria-label="Keys for the tab. Shift and Escape leaves"
          autocomplete="off"
          autocapitalize="off"
          spellcheck={false}
          onKeyDown={onKey}
          onKeyUp={onKey}
          onPaste={(event) => (event.preventDefault(), insert(event.clipboardData?.getData("text/plain")))}
          onInput={({ isComposing, inputType, data }) =>
            isComposing || (inputType === "insertText" && insert(data ?? undefined))
          }
          {...composing}
        />
      )}
    </div>
  );
}
