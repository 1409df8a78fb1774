// Bounded breadth-first traversal of data lineage from one asset or one column.

import { buildIndex, getAssetKey } from "report/data.js";
import { getRoute } from "report/route.js";
import { getColumnSteps, getFarEnd, getSteps, isAssetShown, isContinuation, SIDES } from "report/steps.js";

/**
 * @import { ColumnStep, Side, Step } from "report/steps.js"
 * @typedef {{ assets: Set<number>, steps: Set<Step>, omitted: Map<string, Set<number>> }} Lineage
 *   `omitted` has, for each key from `formatExpansionKey`, the neighbours that are not in `assets`.
 */

const AUTOMATIC_ASSETS_PER_SIDE = 16;
const AUTOMATIC_NEIGHBOR_COUNT = 8;
const NEIGHBORS_PER_EXPANSION = 12;
const MAX_DRAWN_STEPS_PER_SIDE = 30;
const MAX_TRACED_STEPS_PER_SIDE = 1000;

/** Return the value of the URL's `expand` parameter that shows more neighbours. @param {number} asset @param {Side} side */
export function formatExpansionKey(asset, side) {
  return `${side}:${getAssetKey(asset)}`;
}

/** Add one side of `root` to `lineage`. @param {Lineage} lineage @param {number} root @param {Side} side */
function traverseAssets(lineage, root, side) {
  const getExpansions = buildIndex(getRoute().getValues("expand"), (key) => key);
  const getAdjacentSteps = getSteps()[side];
  /** @param {Step} step */
  const countOnwardSteps = (step) => getAdjacentSteps(getFarEnd(step, side)).length;
  /** @type {{ asset: number, previous?: Step, isAutomatic: boolean }[]} */
  const queue = [{ asset: root, isAutomatic: true }];
  const visitedSteps = new Set();
  /** @type {Map<number, number>} */
  const addedNeighborCounts = new Map();
  let automaticAssetCount = 0;
  for (const { asset, previous, isAutomatic } of queue) {
    const expansionKey = formatExpansionKey(asset, side);
    const requestedCount = getExpansions(expansionKey).length * NEIGHBORS_PER_EXPANSION;
    // Neighbours that lead further come first, since they show more of the lineage.
    for (const step of getAdjacentSteps(asset).toSorted(
      (left, right) => countOnwardSteps(right) - countOnwardSteps(left),
    )) {
      const neighbor = getFarEnd(step, side);
      if (visitedSteps.has(step) || neighbor === asset || (neighbor !== root && !isAssetShown(neighbor))) continue;
      if (previous && !isContinuation(previous, step, side)) continue;
      const addedCount = addedNeighborCounts.get(asset) ?? 0;
      // What an expansion adds does not count against the automatic budget, so that it removes no other card.
      const fitsBudget =
        isAutomatic && addedCount < AUTOMATIC_NEIGHBOR_COUNT && automaticAssetCount < AUTOMATIC_ASSETS_PER_SIDE;
      const isNew = !lineage.assets.has(neighbor);
      if (isNew && !fitsBudget && (requestedCount === 0 || addedCount >= AUTOMATIC_NEIGHBOR_COUNT + requestedCount)) {
        lineage.omitted.set(expansionKey, (lineage.omitted.get(expansionKey) ?? new Set()).add(neighbor));
        continue;
      }
      if (isNew) addedNeighborCounts.set(asset, addedCount + 1);
      if (isNew && fitsBudget) automaticAssetCount += 1;
      visitedSteps.add(step);
      lineage.assets.add(neighbor);
      lineage.steps.add(step);
      queue.push({
        asset: neighbor,
        previous: step,
        isAutomatic: isNew ? fitsBudget : isAutomatic,
      });
    }
  }
}

/** @param {number} root */
export function traceAsset(root) {
  /** @type {Lineage} */
  const lineage = {
    assets: new Set([root]),
    steps: new Set(),
    omitted: new Map(),
  };
  for (const side of SIDES) traverseAssets(lineage, root, side);
  return lineage;
}

/** @param {{ sourceColumn: string, sinkColumn: string }} edge */
function isPassThrough({ sourceColumn, sinkColumn }) {
  return sourceColumn === "*" && sinkColumn === "*";
}

/** Return the steps on one side of `column`. A pass-through step on `*` applies to any column.
 * @param {number} asset @param {string} column @param {Side} side */
function findColumnSteps(asset, column, side) {
  const nearField = side === "upstream" ? "sinkColumn" : "sourceColumn";
  const name = column.toLowerCase();
  return getColumnSteps()
    .findSteps(asset, side, (edge) => isPassThrough(edge) || edge[nearField].toLowerCase() === name)
    .map((step) => (isPassThrough(step) ? { ...step, sourceColumn: column, sinkColumn: column } : step));
}

/** Follow `column` of `root` to its sources and its targets. An indirect dependency ends a path.
 * @param {number} root @param {string} column */
export function traceColumn(root, column) {
  const traces = SIDES.map((side) => {
    /** @type {Map<string, ColumnStep>} */
    const steps = new Map();
    /** @type {{ asset: number, column: string, previous?: Step }[]} */
    const queue = [{ asset: root, column }];
    const visitedColumns = new Set();
    for (const current of queue) {
      if (steps.size >= MAX_TRACED_STEPS_PER_SIDE) break;
      const visitKey = [current.asset, current.column, current.previous?.activity].join();
      if (visitedColumns.has(visitKey)) continue;
      visitedColumns.add(visitKey);
      for (const step of findColumnSteps(current.asset, current.column, side)) {
        if (current.previous && !isContinuation(current.previous, step, side)) continue;
        const key = [step.activity, step.source, step.sourceColumn, step.sink, step.sinkColumn, step.isIndirect].join();
        const asset = getFarEnd(step, side);
        if (steps.has(key) || (asset !== root && !isAssetShown(asset))) continue;
        steps.set(key, step);
        const farColumn = side === "upstream" ? step.sourceColumn : step.sinkColumn;
        if (!step.isIndirect) queue.push({ asset, column: farColumn, previous: step });
      }
    }
    return [...steps.values()];
  });
  const [upstream, downstream] = traces;
  const isTruncated = traces.some((steps) => steps.length >= MAX_TRACED_STEPS_PER_SIDE);
  return {
    upstream,
    downstream,
    isTruncated,
    drawn: traces.flatMap((steps) => steps.slice(0, MAX_DRAWN_STEPS_PER_SIDE)),
  };
}
