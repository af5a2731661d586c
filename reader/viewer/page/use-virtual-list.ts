import type { RefObject } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

const SPARE = 6;

/** Which of many equal items a scrolling box shows. It keeps the item at `focus` in view as that changes. */
export function useWindow(
  axis: "x" | "y",
  itemSize: number,
  items: number,
  focus: number,
): { box: RefObject<HTMLDivElement | null>; from: number; to: number } {
  const box = useRef<HTMLDivElement>(null);
  const [[first, shown], setView] = useState([0, 24]);
  const [scroll, size] =
    axis === "x" ? (["scrollLeft", "clientWidth"] as const) : (["scrollTop", "clientHeight"] as const);

  useLayoutEffect(() => {
    const element = box.current;
    if (!element) return undefined;
    const measure = (): void => setView([Math.floor(element[scroll] / itemSize), Math.ceil(element[size] / itemSize)]);
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    element.addEventListener("scroll", measure, { passive: true });
    return () => {
      observer.disconnect();
      element.removeEventListener("scroll", measure);
    };
  }, [items > 0]);

  useLayoutEffect(() => {
    const element = box.current;
    if (!element || focus < 0) return;
    const margin = Math.min(itemSize, element[size] / 4);
    const [least, most] = [(focus + 1) * itemSize + margin - element[size], focus * itemSize - margin];
    element[scroll] = Math.min(Math.max(element[scroll], least), most);
  }, [focus]);

  return { box, from: Math.max(0, Math.min(first, items) - SPARE), to: Math.min(items, first + shown + SPARE) };
}
