// Pan and zoom. The viewport is a native scroll container, so keys, touch and focus scroll it without further code.

import { createButton, createElement, getElement } from "report/dom.js";
import { enableHighlighting } from "report/graph/drawing.js";

const MARGIN = 28;
const MIN_SCALE = 0.1;
const MAX_SCALE = 2;
const MIN_READABLE_SCALE = 0.65;
const SCROLLING_SCALE = 0.9;
const ZOOM_STEP = 1.25;
const DRAG_THRESHOLD = 4;

/** @param {HTMLElement} viewport */
function getDrawing(viewport) {
  return /** @type {HTMLElement} */ (viewport.querySelector(".drawing"));
}

/** @param {HTMLElement} viewport */
export function getScale(viewport) {
  return Number(viewport.dataset.scale ?? 1);
}

/** @param {HTMLElement} viewport @param {number} requestedScale */
export function setScale(viewport, requestedScale) {
  const scale = Math.min(Math.max(requestedScale, MIN_SCALE), MAX_SCALE);
  const drawing = getDrawing(viewport);
  const stage = /** @type {HTMLElement} */ (drawing.parentElement);
  viewport.dataset.scale = String(scale);
  drawing.style.transform = `scale(${scale})`;
  stage.style.padding = `${MARGIN}px`;
  stage.style.width = `${Number.parseFloat(drawing.style.width) * scale}px`;
  stage.style.height = `${Number.parseFloat(drawing.style.height) * scale}px`;
}

/** @param {HTMLElement} viewport */
function computeFittingScales(viewport) {
  const { width, height } = getDrawing(viewport).style;
  const horizontal = (viewport.offsetWidth - 2 * MARGIN - 1) / Number.parseFloat(width);
  const vertical = (viewport.offsetHeight - 2 * MARGIN - 1) / Number.parseFloat(height);
  return { horizontal, both: Math.min(horizontal, vertical, 1) };
}

/** Multiply the scale by `factor`, keeping the point under (`clientX`, `clientY`) in place.
 * @param {HTMLElement} viewport @param {number} factor @param {{ clientX: number, clientY: number }} [pointer] */
function zoomBy(viewport, factor, pointer) {
  const frame = viewport.getBoundingClientRect();
  const x = pointer?.clientX ?? frame.left + frame.width / 2;
  const y = pointer?.clientY ?? frame.top + frame.height / 2;
  const before = getDrawing(viewport).getBoundingClientRect();
  const previousScale = getScale(viewport);
  setScale(viewport, previousScale * factor);
  const after = getDrawing(viewport).getBoundingClientRect();
  const ratio = getScale(viewport) / previousScale;
  viewport.scrollBy(after.left + (x - before.left) * ratio - x, after.top + (y - before.top) * ratio - y);
}

/** Fit the drawing if it stays readable. Otherwise scroll to the selected card, the subject or the first card.
 * @param {HTMLElement} viewport */
export function showInitialRegion(viewport) {
  const { horizontal, both } = computeFittingScales(viewport);
  const scrollingScale = Math.max(Math.min(horizontal, SCROLLING_SCALE), MIN_READABLE_SCALE);
  setScale(viewport, both >= MIN_READABLE_SCALE ? both : scrollingScale);
  const subject = [".selected", ".subject", "[data-node]"]
    .map((selector) => viewport.querySelector(selector))
    .find(Boolean);
  if (!subject) return;
  const [frame, box] = [viewport.getBoundingClientRect(), subject.getBoundingClientRect()];
  // A card that is larger than the viewport is aligned at its top left corner.
  viewport.scrollBy(
    box.left - frame.left - Math.max((frame.width - box.width) / 2, MARGIN),
    box.top - frame.top - Math.max((frame.height - box.height) / 2, MARGIN),
  );
}

/** @param {HTMLElement} viewport */
function enableDragging(viewport) {
  let distance = 0;
  viewport.addEventListener("pointerdown", () => {
    distance = 0;
  });
  viewport.addEventListener("pointermove", (event) => {
    if (event.pointerType !== "mouse" || event.buttons !== 1) return;
    distance += Math.hypot(event.movementX, event.movementY);
    if (distance < DRAG_THRESHOLD) return;
    // Capture also redirects the click that ends the drag away from the card under the pointer.
    viewport.setPointerCapture(event.pointerId);
    viewport.scrollBy(-event.movementX, -event.movementY);
  });
  viewport.addEventListener("dragstart", (event) => event.preventDefault());
}

/** Return a button that gives the side panel's width to the graph, until the next navigation. */
function createPanelToggle() {
  const button = createButton("Wide", { "aria-pressed": "false", title: "Hide the details" }, () => {
    button.ariaPressed = String(getElement("panel").toggleAttribute("hidden"));
  });
  return button;
}

/** @param {HTMLElement} drawing @param {string} label The accessible name of the graph. */
export function createViewport(drawing, label) {
  const attributes = {
    class: "viewport",
    tabindex: 0,
    role: "group",
    "aria-label": label,
    "data-scroll": "graph",
  };
  const viewport = createElement("div", attributes, createElement("div", { class: "stage" }, drawing));
  enableDragging(viewport);
  enableHighlighting(viewport);
  viewport.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoomBy(viewport, ZOOM_STEP ** Math.max(-1, Math.min(1, -event.deltaY / 40)), event);
  });
  const controls = createElement(
    "div",
    { class: "zoom" },
    createButton("−", { "aria-label": "Zoom out" }, () => zoomBy(viewport, 1 / ZOOM_STEP)),
    createButton("Fit", {}, () => setScale(viewport, computeFittingScales(viewport).both)),
    createButton("+", { "aria-label": "Zoom in" }, () => zoomBy(viewport, ZOOM_STEP)),
    createPanelToggle(),
  );
  return createElement("div", { class: "graph" }, viewport, controls);
}

/** @param {Content[]} content The reason why there is no graph. */
export function createEmptyGraph(...content) {
  return createElement("div", { class: "graph empty" }, createElement("p", {}, content));
}
