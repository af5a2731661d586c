import type { Box, Layout, PlacedText, ShownField } from "./watcher-messages.ts";

/**
 * Says where a frame draws each of its words and fields. It is told no secret and changes nothing: the relay decides what
 * to paint over. It runs in the page: see `WatcherScript`.
 */
export function layoutReader(roots: () => Iterable<ShadowRoot>): (fields: ShownField[]) => Layout {
  /** Past these, a text node is placed as a whole. */
  const MAX_NODE_LENGTH = 4000;
  const MAX_WORDS = 20_000;
  const MAX_TYPED = 32;
  /** Glyphs and a JPEG's noise reach a little past a box. */
  const MARGIN = 3;
  /** Chinese and Japanese have no spaces, so each of their characters is a word. */
  const WORD = /\s*(?:[^\s\u3000-\u9fff\uff00-\uffef]+|\S)|\s+/g;
  const MOVING = /^(transform|translate|rotate|scale|offset[A-Z]|top|left|right|bottom|margin)/;

  /** A box that went away and came back between two looks shows in this count alone. */
  const restylesByElement = new WeakMap<Node, number>();
  const noteRestyles = (records: MutationRecord[]): void => {
    for (const { target } of records) restylesByElement.set(target, (restylesByElement.get(target) ?? 0) + 1);
  };
  const restyles = new MutationObserver(noteRestyles);

  /** What fields held once typing stopped adding to them. An earlier picture may show the beginning of one. */
  let typed: string[] = [];
  function noteInput(event: Event): void {
    const [field] = event.composedPath();
    if (!(field instanceof HTMLInputElement) || field.type === "password") return;
    const value = field.value.slice(0, MAX_NODE_LENGTH);
    if (typed.some((earlier) => earlier.startsWith(value))) return;
    typed = [...typed.filter((earlier) => !value.startsWith(earlier)), value].slice(-MAX_TYPED);
  }

  /** What an element's styles, with its ancestors', do to the place of its content. */
  interface Drawing {
    /** The element is drawn a second time, or is moving. */
    isElsewhere: boolean;
    isUpright: boolean;
    restyles: number;
    margin: number;
  }

  function drawingOf(element: Element | null | undefined, known: Map<Element, Drawing>): Drawing {
    if (!element) return { isElsewhere: false, isUpright: true, restyles: 0, margin: MARGIN };
    const cached = known.get(element);
    if (cached) return cached;
    const above = drawingOf(
      element.assignedSlot ?? element.parentElement ?? (element.parentNode as ShadowRoot | null)?.host,
      known,
    );
    const style = getComputedStyle(element);
    const isCopied = /drop-shadow|url/.test(style.filter) || style.getPropertyValue("-webkit-box-reflect") !== "none";
    const isReused = element instanceof SVGElement && element.id !== "" && element.ownerSVGElement !== null;
    const shadow = (style.textShadow.match(/[\d.]+(?=px)/g) ?? []).reduce((sum, length) => sum + Number(length), 0);
    const isShifted = /^(none|matrix\(1, 0, 0, 1,)/.test(style.transform);
    const drawing = {
      isElsewhere: above.isElsewhere || isCopied || isReused,
      isUpright: above.isUpright && isShifted && style.rotate === "none" && style.scale === "none",
      restyles: above.restyles + (restylesByElement.get(element) ?? 0),
      margin: Math.max(above.margin, MARGIN + shadow),
    };
    if (moving.has(element) || (shadow > 0 && !drawing.isUpright)) drawing.isElsewhere = true;
    known.set(element, drawing);
    return drawing;
  }

  let moving = new Set<Element | null>();
  function findMoving(): Set<Element | null> {
    const running = [document, ...roots()]
      .flatMap((root) => root.getAnimations())
      .filter(({ playState }) => playState === "running");
    const effects = running.flatMap(({ effect }) =>
      effect instanceof KeyframeEffect && !effect.pseudoElement ? effect : [],
    );
    const moves = (effect: KeyframeEffect): boolean =>
      effect
        .getKeyframes()
        .flatMap(Object.keys)
        .some((name) => MOVING.test(name));
    return new Set(effects.filter(moves).map(({ target }) => target));
  }

  const inFractions = ({ x, y, width, height }: DOMRect, margin: number): Box => ({
    x: (x - margin) / innerWidth,
    y: (y - margin) / innerHeight,
    width: (width + 2 * margin) / innerWidth,
    height: (height + 2 * margin) / innerHeight,
  });

  const isInView = ({ left, right, top, bottom }: DOMRect, margin: number): boolean =>
    right > -margin && bottom > -margin && left < innerWidth + margin && top < innerHeight + margin;

  function place(text: string, rects: Iterable<DOMRect>, { isElsewhere, margin, restyles }: Drawing): PlacedText {
    const boxes = [...rects].filter((rect) => isInView(rect, margin)).map((rect) => inFractions(rect, margin));
    return isElsewhere ? { text } : { text, boxes, restyles };
  }

  function frameBox(frame: HTMLElement, { isElsewhere, isUpright }: Drawing): Box | undefined {
    const { x, y, width } = frame.getBoundingClientRect();
    if (isElsewhere || !isUpright || Math.abs(width - frame.offsetWidth) > 1) return undefined;
    const style = getComputedStyle(frame);
    const padding = (side: string): number => Number.parseFloat(style.getPropertyValue(`padding-${side}`));
    const inner = new DOMRect(
      x + frame.clientLeft + padding("left"),
      y + frame.clientTop + padding("top"),
      frame.clientWidth - padding("left") - padding("right"),
      frame.clientHeight - padding("top") - padding("bottom"),
    );
    return inFractions(inner, 0);
  }

  /** Even a frame of another origin may count its parent's frames. Those in a shadow root are not among them. */
  const indexIn = (parent: Window, child: Window | null): number =>
    Array.from({ length: parent.length }, (_, index) => parent[index]).findIndex((each) => each === child);
  const pathOf = (view: Window): string =>
    view === view.parent ? "" : `${pathOf(view.parent)}/${indexIn(view.parent, view)}`;

  addEventListener("input", noteInput, { capture: true, passive: true });

  return (fields) => {
    noteRestyles(restyles.takeRecords());
    for (const root of [document, ...roots()])
      restyles.observe(root, { subtree: true, attributeFilter: ["style", "class"] });
    moving = findMoving();
    const drawings = new Map<Element, Drawing>();
    const rootByHost = new Map(Array.from(roots(), (root) => [root.host, root]));
    const secretFields = new Set(fields.flatMap(({ field, isSecret }) => (isSecret ? field : [])));
    const range = new Range();
    const { pageLeft: x = 0, pageTop: y = 0, scale = 0, width = 0, height = 0 } = visualViewport ?? {};
    // Scrollbars take as much off either side. A phone shows a part of a wide page, which takes a share of both.
    const [across, down] = [innerWidth - width, innerHeight - height];
    const isWhole = scale === 1 && Math.min(across, down, Math.abs(across - down)) < 1;
    const layout: Layout = {
      path: pathOf(window),
      nodes: [],
      fields: [],
      frames: {},
      typed,
      ...(isWhole && { scroll: { x, y } }),
    };
    let words = 0;

    function wordsOf(node: Text, parent: Element): PlacedText[] {
      // A list draws its options itself, and anywhere once it is open.
      const list = parent.closest("select");
      if (list?.matches(":open")) return [{ text: node.data }];
      range.selectNode(list ?? node);
      const rects = node.data.trim() === "" ? [] : [...range.getClientRects()];
      if (rects.length === 0 && !(parent instanceof SVGElement)) return [{ text: node.data, boxes: [] }];
      const drawing = drawingOf(parent, drawings);
      const whole = place(node.data, rects, drawing);
      if (list || !whole.boxes?.length || node.length > MAX_NODE_LENGTH || words > MAX_WORDS) return [whole];
      return Array.from(node.data.matchAll(WORD), ({ 0: word, index }) => {
        words++;
        range.setStart(node, index + word.length - word.trimStart().length);
        range.setEnd(node, index + word.length);
        return place(word, range.getClientRects(), drawing);
      });
    }

    /** The text is read in the order of the frame's HTML, with which the relay compares it. */
    function visit(parent: Element, children: Node, isSecret: boolean): void {
      for (const node of children.childNodes) {
        if (node instanceof Element) visitElement(node, isSecret || secretFields.has(node));
        if (!(node instanceof Text)) continue;
        const placed = wordsOf(node, parent);
        if (isSecret) layout.fields.push(...placed.map((word) => ({ ...word, isSecret })));
        if (node.previousSibling instanceof Text) layout.nodes.at(-1)?.push(...placed);
        else layout.nodes.push(placed);
      }
    }

    function visitElement(element: Element, isSecret: boolean): void {
      if (/^(script|style)$/.test(element.localName)) return;
      if (element instanceof HTMLIFrameElement || element instanceof HTMLFrameElement) {
        const index = indexIn(window, element.contentWindow);
        if (index >= 0) layout.frames[`${layout.path}/${index}`] = frameBox(element, drawingOf(element, drawings));
      }
      if ([...element.getClientRects()].some((rect) => isInView(rect, 0))) {
        for (const part of ["::before", "::after"]) {
          const { content } = getComputedStyle(element, part);
          if (content.includes('"')) layout.fields.push({ text: content });
        }
      }
      if (element instanceof HTMLImageElement && element.alt)
        layout.fields.push(place(element.alt, element.getClientRects(), drawingOf(element, drawings)));
      const shadow = element.shadowRoot ?? rootByHost.get(element);
      if (shadow) visit(element, shadow, isSecret);
      visit(element, element instanceof HTMLTemplateElement ? element.content : element, isSecret);
    }

    if (document.documentElement) visitElement(document.documentElement, secretFields.has(document.documentElement));
    for (const { field, texts, isSecret } of fields)
      for (const text of texts)
        layout.fields.push({ ...place(text, field.getClientRects(), drawingOf(field, drawings)), isSecret });
    return layout;
  };
}
