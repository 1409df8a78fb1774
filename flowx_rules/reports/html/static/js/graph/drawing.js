// Renders a graph: HTML cards, measured and then positioned, over SVG edges. Both are links, so both take focus.

import { createElement, createSvgElement, getElement, joinClassNames } from "report/dom.js";
import { chooseDirection, computeLayout } from "report/graph/layout.js";
import { getRoute } from "report/route.js";

/**
 * @import { Direction, Point } from "report/graph/layout.js"
 * @typedef {{ key: string, card: HTMLElement }} GraphNode
 * @typedef {object} GraphEdge
 * @property {string} source The key of a node.
 * @property {string} target
 * @property {string} key Unique in the view; the URL's `select` parameter holds it.
 * @property {string} label The accessible name.
 * @property {string} className
 * @property {number} [count] The number of links that the edge represents.
 * @property {boolean} [isSecondary] The edge has no effect on the layout, and is faint until it is pointed at.
 * @property {[HTMLElement, HTMLElement][]} [ports] Rows of the two cards, joined in place of the cards themselves.
 * @property {() => Content} describe The panel's content while the edge is selected.
 */

const ARROW_LENGTH = 8;
const ARROW_HALF_WIDTH = 4;
// No card fits in a narrower gap between two ranks.
const MAX_DIRECT_GAP = 200;

/** @param {Point} point */
function formatPoint({ x, y }) {
  return `${x.toFixed(1)},${y.toFixed(1)}`;
}

/** @param {Point[]} curve */
function createCurveShapes(curve) {
  const [start, ...controlPoints] = curve.slice(0, -1);
  const [base, tip] = curve.slice(-2);
  const path = `M${formatPoint(start)} C${controlPoints.map(formatPoint).join(" ")}`;
  const angle = (Math.atan2(tip.y - base.y, tip.x - base.x) * 180) / Math.PI;
  return [
    createSvgElement("path", { class: "hit-area", d: path }),
    createSvgElement("path", { class: "line", d: path }),
    createSvgElement("path", {
      class: "arrowhead",
      d: `M0,0 L${-ARROW_LENGTH - 1},${-ARROW_HALF_WIDTH} v${2 * ARROW_HALF_WIDTH} z`,
      transform: `translate(${formatPoint(tip)}) rotate(${angle.toFixed(1)})`,
    }),
  ];
}

/** Return a curve that leaves `start` and reaches `tip` horizontally. @param {Point} start @param {Point} tip */
function buildPortCurve(start, tip) {
  const base = { x: tip.x - ARROW_LENGTH, y: tip.y };
  const bend = Math.max(Math.abs(base.x - start.x) / 2, 30);
  return [start, { x: start.x + bend, y: start.y }, { x: base.x - bend, y: base.y }, base, tip];
}

/** @param {GraphEdge} edge @param {Point[][]} curves */
function createEdgeElement(edge, curves) {
  const route = getRoute();
  const isSelected = route.getValue("select") === edge.key;
  const attributes = {
    class: joinClassNames("edge", edge.className, edge.isSecondary && "secondary", isSelected && "selected"),
    href: route.buildChangedUrl({
      select: isSelected ? null : edge.key,
      activity: null,
      all: null,
    }),
    "aria-label": edge.label,
    "data-focus": edge.key,
    "data-source": edge.source,
    "data-target": edge.target,
  };
  const shapes = curves.filter((curve) => curve.length > 2).map(createCurveShapes);
  const element = createSvgElement("a", attributes, createSvgElement("title", {}, edge.label), shapes);
  element.style.setProperty("--weight", String(Math.min(1.3 + Math.log2(edge.count ?? 1) * 0.4, 4)));
  return element;
}

/** @param {[number, number]} pair */
function formatUnorderedPair(pair) {
  return pair.toSorted().join();
}

/** Render `nodes` and `edges` at their natural size. By default the direction is the one that fits a screen better.
 * @param {GraphNode[]} nodes @param {GraphEdge[]} edges @param {Direction} [direction] */
export function createDrawing(nodes, edges, direction) {
  const cards = nodes.map(({ card }) => card);
  const drawing = createElement("div", { class: "drawing" }, cards);
  getElement("measurement").append(drawing);
  const sizes = cards.map((card) => ({
    width: card.offsetWidth,
    height: card.offsetHeight,
  }));
  const indexes = new Map(nodes.map(({ key }, index) => [key, index]));
  /** @type {[number, number][]} */
  const pairs = edges.map(({ source, target }) => [indexes.get(source) ?? 0, indexes.get(target) ?? 0]);
  const primaryPairs = pairs.filter((_, index) => !edges[index].isSecondary);
  const flowDirection = direction ?? chooseDirection(sizes, primaryPairs);
  const layout = computeLayout(sizes, primaryPairs, flowDirection);
  const routedCurves = new Map(primaryPairs.map((pair, index) => [pair, layout.curves[index]]));
  const parallelEdges = Map.groupBy(primaryPairs, formatUnorderedPair);

  /** Return the middle of the left or right side of a card, or of one of its rows.
   * @param {number} node @param {"left" | "right"} side @param {HTMLElement} [row] */
  const locatePort = (node, side, row) => ({
    x: layout.positions[node].x + (side === "right" ? sizes[node].width : 0),
    y: layout.positions[node].y + (row ? row.offsetTop + row.offsetHeight / 2 : sizes[node].height / 2),
  });
  /** @param {GraphEdge} edge @param {[number, number]} pair */
  const buildCurves = ({ ports }, pair) => {
    const [source, target] = pair;
    if (ports?.length) {
      return ports.map(([from, to]) =>
        buildPortCurve(locatePort(source, "right", from), locatePort(target, "left", to)),
      );
    }
    const [start, tip] = [locatePort(source, "right"), locatePort(target, "left")];
    const routedCurve = routedCurves.get(pair);
    const joinsAdjacentRanks = flowDirection === "LR" && tip.x > start.x && tip.x - start.x < MAX_DIRECT_GAP;
    const isOnlyEdge = parallelEdges.get(formatUnorderedPair(pair))?.length === 1;
    return [!routedCurve || (joinsAdjacentRanks && isOnlyEdge) ? buildPortCurve(start, tip) : routedCurve];
  };
  const edgeElements = edges.map((edge, index) => createEdgeElement(edge, buildCurves(edge, pairs[index])));
  drawing.remove();

  for (const [index, { key, card }] of nodes.entries()) {
    card.dataset.node = key;
    card.style.left = `${layout.positions[index].x}px`;
    card.style.top = `${layout.positions[index].y}px`;
  }
  drawing.style.width = `${layout.width}px`;
  drawing.style.height = `${layout.height}px`;
  drawing.append(createSvgElement("svg", { width: layout.width, height: layout.height }, edgeElements));
  return drawing;
}

/** While a card or an edge has the pointer or the focus, emphasize its edges. @param {HTMLElement} root */
export function enableHighlighting(root) {
  /** @param {EventTarget | null} target */
  const highlight = (target) => {
    for (const element of root.querySelectorAll(".related")) element.classList.remove("related");
    const subject = target instanceof Element ? target.closest(".edge, [data-node]") : null;
    const key = subject?.getAttribute("data-node");
    for (const edge of subject ? root.querySelectorAll(".edge") : []) {
      const ends = [edge.getAttribute("data-source"), edge.getAttribute("data-target")];
      if (edge === subject || (key && ends.includes(key))) edge.classList.add("related");
    }
  };
  root.addEventListener("pointerover", (event) => highlight(event.target));
  root.addEventListener("focusin", (event) => highlight(event.target));
  root.addEventListener("pointerleave", () => highlight(null));
  root.addEventListener("focusout", () => highlight(null));
}
