// Layered graph layout by Graphviz. Graphviz receives only indexes and sizes, never a name.

import { Graphviz } from "graphviz";

/**
 * @typedef {{ x: number, y: number }} Point
 * @typedef {{ width: number, height: number }} Size
 * @typedef {"LR" | "TB"} Direction
 * @typedef {Size & { positions: Point[], curves: Point[][] }} Layout
 *   `positions` are top left corners. A curve is the control points of cubic Bézier segments, then the arrow's tip.
 */

const POINTS_PER_INCH = 72;
const GAP = 16;
const SCREEN_ASPECT_RATIO = 1.4;
// The width of the viewport in a typical window, at the lowest readable scale.
const READABLE_WIDTH = 1300;
const CACHE_SIZE = 200;

/** @type {Graphviz} */
let graphviz;

/** Compile the WebAssembly module. This must finish before the first layout. */
export async function loadLayoutEngine() {
  graphviz = await Graphviz.load();
}

/** Results by DOT source: a change of selection renders the same graph again. @type {Map<string, string>} */
const cache = new Map();

/** @param {string} source */
function runGraphviz(source) {
  if (cache.size > CACHE_SIZE) cache.clear();
  const output = cache.get(source) ?? graphviz.layout(source, "json0", "dot");
  cache.set(source, output);
  return output;
}

/** @param {Size[]} sizes @param {[number, number][]} edges @param {Direction} direction */
function formatDot(sizes, edges, direction) {
  const nodes = [...new Set(edges.flat())].sort((left, right) => left - right);
  const statements = [
    `graph [rankdir=${direction}, nodesep=0.25, ranksep=${direction === "LR" ? 1 : 0.5}, nslimit=3, mclimit=0.5]`,
    'node [shape=box, fixedsize=true, label=""]',
    "edge [arrowsize=0.8]",
    ...nodes.map((node) => {
      const { width, height } = sizes[node];
      return `${node} [width=${width / POINTS_PER_INCH}, height=${height / POINTS_PER_INCH}]`;
    }),
    ...edges.map(([source, target], index) => `${source} -> ${target} [id=${index}]`),
  ];
  return `digraph { ${statements.join("; ")} }`;
}

/** @param {Size[]} sizes @param {[number, number][]} edges @param {Direction} direction @returns {Layout} */
function computeLayeredLayout(sizes, edges, direction) {
  /** @type {{ bb: string, objects: { name: string, pos: string }[], edges: { id: string, pos?: string }[] }} */
  const output = JSON.parse(runGraphviz(formatDot(sizes, edges, direction)));
  const [, , width, height] = output.bb.split(",").map(Number);
  /** The y axis of Graphviz points up. @param {string} text */
  const parsePoint = (text) => {
    const [x, y] = text.replace("e,", "").split(",").map(Number);
    return { x, y: height - y };
  };
  /** @type {Layout} */
  const layout = { width, height, positions: [], curves: [] };
  for (const { name, pos } of output.objects) {
    const center = parsePoint(pos);
    const size = sizes[Number(name)];
    layout.positions[Number(name)] = {
      x: center.x - size.width / 2,
      y: center.y - size.height / 2,
    };
  }
  for (const { id, pos } of output.edges) {
    const [tip, ...controlPoints] = (pos ?? "").split(" ").map(parsePoint);
    layout.curves[Number(id)] = [...controlPoints, tip];
  }
  return layout;
}

/** Add the nodes that have no edge to `layout`, in rows below the others. @param {Layout} layout @param {Size[]} sizes */
function appendIsolatedNodes(layout, sizes) {
  const isolated = [...sizes.keys()].filter((node) => !layout.positions[node]);
  const area = isolated.reduce((sum, node) => sum + (sizes[node].width + GAP) * (sizes[node].height + GAP), 0);
  const rowWidth = Math.max(layout.width, Math.sqrt(area * SCREEN_ASPECT_RATIO));
  let x = 0;
  let y = layout.height > 0 ? layout.height + 2 * GAP : 0;
  for (const node of isolated) {
    const { width, height } = sizes[node];
    if (x > 0 && x + width > rowWidth) [x, y] = [0, layout.height + GAP];
    layout.positions[node] = { x, y };
    layout.width = Math.max(layout.width, x + width);
    layout.height = Math.max(layout.height, y + height);
    x += width + GAP;
  }
}

/** Lay out nodes of `sizes`. `edges` are pairs of node indexes; a cycle is broken at its later edges.
 * @param {Size[]} sizes @param {[number, number][]} edges @param {Direction} direction */
export function computeLayout(sizes, edges, direction) {
  const layout =
    edges.length > 0
      ? computeLayeredLayout(sizes, edges, direction)
      : { width: 0, height: 0, positions: [], curves: [] };
  appendIsolatedNodes(layout, sizes);
  return layout;
}

/** Estimate, from the ranks of a longest-path layering, which direction shows the graph larger on a screen.
 * @param {Size[]} sizes @param {[number, number][]} edges @returns {Direction} */
export function chooseDirection(sizes, edges) {
  const predecessors = Map.groupBy(edges, ([, target]) => target);
  /** @type {Map<number, number>} */
  const ranks = new Map();
  /** @param {number} node @returns {number} */
  const getRank = (node) => {
    if (!ranks.has(node)) {
      ranks.set(node, 0); // Ends the recursion in a cycle.
      ranks.set(node, Math.max(0, ...(predecessors.get(node) ?? []).map(([source]) => getRank(source) + 1)));
    }
    return ranks.get(node) ?? 0;
  };
  const layers = [...Map.groupBy(new Set(edges.flat()), getRank).values()];
  /** @param {"width" | "height"} dimension */
  const measureLayers = (dimension) => {
    const extents = layers.map((layer) => layer.map((node) => sizes[node][dimension] + 2 * GAP));
    return {
      along: extents.reduce((sum, layer) => sum + Math.max(...layer), 0),
      across: Math.max(0, ...extents.map((layer) => layer.reduce((sum, extent) => sum + extent, 0))),
    };
  };
  const [widths, heights] = [measureLayers("width"), measureLayers("height")];
  // A graph that does not fit is easier to scroll vertically, so it gets the narrower layout.
  if (Math.max(widths.along, widths.across) > READABLE_WIDTH) return widths.along <= widths.across ? "LR" : "TB";
  const horizontalExtent = Math.max(widths.along, heights.across * SCREEN_ASPECT_RATIO);
  const verticalExtent = Math.max(widths.across, heights.along * SCREEN_ASPECT_RATIO);
  return horizontalExtent <= verticalExtent ? "LR" : "TB";
}
