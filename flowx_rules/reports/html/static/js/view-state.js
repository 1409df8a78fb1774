// The state that the URL does not hold: scroll positions, zoom, open sections and focus.

import { getScale, setScale, showInitialRegion } from "report/graph/viewport.js";

/**
 * @typedef {object} ViewState
 * @property {Map<string, { left: number, top: number }>} scrollPositions
 * @property {Map<string, boolean>} openSections
 * @property {number | null} scale
 * @property {{ key: string, nodeKey: string, box: DOMRect | undefined } | null} focus
 *   `box` is the position on screen of the card that contains the focused element.
 */

/** @param {string} selector */
function queryElements(selector) {
  return [.../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(selector))];
}

/** @returns {ViewState} */
export function captureViewState() {
  const [viewport] = queryElements(".viewport");
  const focusKey = document.activeElement?.getAttribute("data-focus");
  const card = document.activeElement?.closest("[data-node]");
  return {
    scrollPositions: new Map(
      queryElements("[data-scroll]").map(({ dataset, scrollLeft, scrollTop }) => [
        dataset.scroll ?? "",
        { left: scrollLeft, top: scrollTop },
      ]),
    ),
    openSections: new Map(
      queryElements("[data-section]").map((section) => [section.dataset.section ?? "", section.hasAttribute("open")]),
    ),
    scale: viewport ? getScale(viewport) : null,
    focus: focusKey
      ? {
          key: focusKey,
          nodeKey: card?.getAttribute("data-node") ?? "",
          box: card?.getBoundingClientRect(),
        }
      : null,
  };
}

/** Apply `state` to the rendered view; without one, show the graph's initial region. @param {ViewState} [state] */
export function restoreViewState(state) {
  for (const section of queryElements("[data-section]")) {
    const isOpen = state?.openSections.get(section.dataset.section ?? "");
    if (isOpen !== undefined) section.toggleAttribute("open", isOpen);
  }
  const [viewport] = queryElements(".viewport");
  if (viewport && state?.scale) setScale(viewport, state.scale);
  for (const element of queryElements("[data-scroll]")) {
    element.scrollTo(
      state?.scrollPositions.get(element.dataset.scroll ?? "") ?? {
        left: 0,
        top: 0,
      },
    );
  }
  if (viewport && !state?.scale) showInitialRegion(viewport);
}

/** Focus the new copy of the element that had the focus, and keep its card where it was on screen.
 * Return whether there is such an element. @param {ViewState} state */
export function restoreFocus({ focus }) {
  if (!focus) return false;
  const card = queryElements("[data-node]").find(({ dataset }) => dataset.node === focus.nodeKey);
  if (card && focus.box) {
    const { left, top } = card.getBoundingClientRect();
    card.closest(".viewport")?.scrollBy(left - focus.box.left, top - focus.box.top);
  }
  const element =
    queryElements("[data-focus]").find(({ dataset }) => dataset.focus === focus.key) ?? card?.querySelector("a");
  element?.focus({ preventScroll: true });
  return Boolean(element);
}
