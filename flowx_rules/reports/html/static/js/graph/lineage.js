// The drawing of data lineage: assets from left to right, each of which can list its columns.

import { buildAssetUrl } from "report/anchors.js";
import {
  formatActivityName,
  formatAssetName,
  getAssetAccesses,
  getAssetKey,
  removeDuplicates,
  report,
  splitAssetPath,
} from "report/data.js";
import { describeColumnStep, describeStep } from "report/details.js";
import { createElement, insertBreakOpportunities, joinClassNames } from "report/dom.js";
import { getHighestConfidence } from "report/filters.js";
import { formatCount, formatNumber } from "report/format.js";
import { createCard } from "report/graph/cards.js";
import { createDrawing } from "report/graph/drawing.js";
import { createBadge, createHeading, createSection } from "report/panel.js";
import { getRoute } from "report/route.js";
import { getAssetColumns, getColumnSteps, getStepConfidence, SIDES } from "report/steps.js";
import { formatExpansionKey } from "report/traversal.js";

/**
 * @import { GraphEdge } from "report/graph/drawing.js"
 * @import { ColumnStep, Step } from "report/steps.js"
 * @import { Lineage } from "report/traversal.js"
 * @typedef {{ root?: number, tracedColumn?: string, tracedSteps?: ColumnStep[] }} Subject
 *   With `tracedSteps`, cards list only the columns of those steps.
 */

const MAX_COLUMN_ROWS = 40;
const MAX_CROSS_EDGES = 24;
const MAX_PRIMARY_EDGES = 110;

/** @param {Lineage} lineage @param {number} asset */
function createExpansionLinks(lineage, asset) {
  const route = getRoute();
  return SIDES.map((side) => {
    const key = formatExpansionKey(asset, side);
    const count = [...(lineage.omitted.get(key) ?? [])].filter((neighbor) => !lineage.assets.has(neighbor)).length;
    const attributes = {
      class: `expansion ${side}`,
      href: route.buildChangedUrl({
        expand: [...route.getValues("expand"), key],
      }),
      "aria-label": `+${formatNumber(count)} ${side} of ${formatAssetName(asset)}`,
      "data-focus": key,
    };
    return count > 0 && createElement("a", attributes, `+${formatNumber(count)}`);
  });
}

/** @param {number} asset @param {Subject} subject */
function getListedColumns(asset, { root, tracedColumn, tracedSteps }) {
  if (!tracedSteps) return getRoute().getValues("columns").includes(getAssetKey(asset)) ? getAssetColumns(asset) : [];
  return [
    ...(asset === root && tracedColumn ? [tracedColumn] : []),
    ...tracedSteps.filter((step) => step.sink === asset).map((step) => step.sinkColumn),
    ...tracedSteps.filter((step) => step.source === asset).map((step) => step.sourceColumn),
  ].filter(Boolean);
}

/** @param {number} asset */
function createColumnToggle(asset) {
  const route = getRoute();
  const key = getAssetKey(asset);
  const count = getAssetColumns(asset).length;
  const attributes = {
    class: "column-toggle",
    href: route.buildToggledUrl("columns", key),
    "aria-expanded": String(route.getValues("columns").includes(key)),
    "data-focus": `columns:${key}`,
  };
  return count > 0 && createElement("a", attributes, formatCount(count, "column"));
}

/** Return a line that names the pipeline that writes `asset`, or counts them. @param {number} asset */
function describeWriters(asset) {
  const writes = getAssetAccesses(asset).filter(({ kind }) => kind === "write");
  const pipelines = [...new Set(writes.map(({ activity }) => report.activities[activity].pipeline))];
  if (pipelines.length === 0) return null;
  const writers =
    pipelines.length > 1 ? formatCount(pipelines.length, "pipeline") : report.pipelines[pipelines[0]].name;
  return [createElement("br"), "by ", insertBreakOpportunities(writers)];
}

/** Return a node with its column rows, by lower-case name. @param {Lineage} lineage @param {number} asset @param {Subject} subject */
function createAssetNode(lineage, asset, subject) {
  const route = getRoute();
  const { storeLabel, shape, isOperational } = report.assets[asset];
  const { directory, baseName } = splitAssetPath(asset);
  const key = getAssetKey(asset);
  const selectionUrl = route.buildChangedUrl({ select: key, all: null });
  const columns = [...new Map(getListedColumns(asset, subject).map((column) => [column.toLowerCase(), column]))];
  const rows = new Map(
    columns.slice(0, MAX_COLUMN_ROWS).map(([id, column]) => {
      const isTraced = asset === subject.root && id === subject.tracedColumn?.toLowerCase();
      const attributes = {
        class: "column",
        href: buildAssetUrl(asset, column),
        "aria-current": isTraced && "true",
      };
      return [id, createElement("a", attributes, column)];
    }),
  );
  const header = {
    key,
    url: selectionUrl,
    title: baseName,
    subtitle: [
      directory && [insertBreakOpportunities(directory), createElement("br")],
      createElement("i", {}, insertBreakOpportunities(storeLabel)),
      isOperational && [" ", createBadge("Operational")],
      describeWriters(asset),
    ],
    className: joinClassNames(
      shape === "table" ? "asset table" : "asset",
      asset === subject.root && "subject",
      route.getValue("select") === key && "selected",
    ),
  };
  const remainder = `${formatNumber(columns.length - rows.size)} more`;
  const card = createCard(
    header,
    !subject.tracedSteps && createColumnToggle(asset),
    [...rows.values()],
    columns.length > rows.size && createElement("a", { class: "column remainder", href: selectionUrl }, remainder),
    createExpansionLinks(lineage, asset),
  );
  return { key, card, rows };
}

/** @param {Step[]} steps All have one source and one sink.
 * @param {Map<number, ReturnType<typeof createAssetNode>>} nodes @param {Subject} subject @returns {GraphEdge} */
function buildEdge(steps, nodes, { tracedSteps }) {
  const { source, sink } = steps[0];
  const ends = `${formatAssetName(source)} to ${formatAssetName(sink)}`;
  const listColumnSteps = () =>
    (tracedSteps ?? getColumnSteps().findSteps(source, "downstream", (edge) => edge.sink === sink)).filter(
      (step) => step.source === source && step.sink === sink,
    );
  const isIndirect = Boolean(tracedSteps) && listColumnSteps().every((step) => step.isIndirect);
  const [sourceRows, sinkRows] = [source, sink].map((asset) => nodes.get(asset)?.rows ?? new Map());
  const columnSteps = sourceRows.size > 0 && sinkRows.size > 0 ? listColumnSteps() : [];
  /** @type {[HTMLElement, HTMLElement][]} */
  const ports = [];
  for (const step of columnSteps.filter((candidate) => tracedSteps || !candidate.isIndirect)) {
    const sourceRow = sourceRows.get(step.sourceColumn.toLowerCase());
    const sinkRow = sinkRows.get(step.sinkColumn.toLowerCase());
    if (sourceRow && sinkRow) ports.push([sourceRow, sinkRow]);
  }
  const activityNames = [...new Set(steps.map((step) => step.activity))].map(formatActivityName);
  return {
    source: getAssetKey(source),
    target: getAssetKey(sink),
    key: `${getAssetKey(source)} to ${getAssetKey(sink)}`,
    label: `${ends}: ${activityNames.length > 2 ? `${activityNames.length} activities` : activityNames.join(" and ")}`,
    className: joinClassNames("data", getHighestConfidence(steps.map(getStepConfidence)), isIndirect && "indirect"),
    ports,
    describe: () => [
      createHeading("Arrow", ends),
      !tracedSteps &&
        createSection(
          "Transfers",
          removeDuplicates(steps, ({ activity, matchKind }) => `${activity} ${matchKind}`),
          describeStep,
        ),
      createSection("Column mappings", listColumnSteps(), describeColumnStep),
    ],
  };
}

/** Choose the edges that determine the layout: those that first reach a card, and the others if they are few.
 * An edge that closes a cycle is never one, so data flows from left to right.
 * @param {GraphEdge[]} edges In the order of discovery. @param {boolean} hasSubject */
function selectPrimaryEdges(edges, hasSubject) {
  /** @type {Map<string, string[]>} */
  const successors = new Map();
  /** @type {Set<GraphEdge>} */
  const primaryEdges = new Set();
  /** @param {GraphEdge} edge */
  const addEdge = (edge) => {
    primaryEdges.add(edge);
    successors.set(edge.source, [...(successors.get(edge.source) ?? []), edge.target]);
    successors.set(edge.target, successors.get(edge.target) ?? []);
  };
  for (const edge of edges) {
    if (!successors.has(edge.source) || !successors.has(edge.target)) addEdge(edge);
  }
  const crossEdges = edges.filter((edge) => !primaryEdges.has(edge));
  // Without a subject there is no order of discovery, so the first edges do not connect the graph.
  const limit = hasSubject && crossEdges.length > MAX_CROSS_EDGES ? 0 : MAX_PRIMARY_EDGES - primaryEdges.size;
  for (const edge of crossEdges.slice(0, Math.max(limit, 0))) {
    const reachable = new Set([edge.target]);
    for (const node of reachable) {
      for (const successor of successors.get(node) ?? []) reachable.add(successor);
    }
    if (!reachable.has(edge.source)) addEdge(edge);
  }
  return primaryEdges;
}

/** @param {Lineage} lineage @param {Subject} subject */
export function createLineageDrawing(lineage, subject = {}) {
  const nodes = new Map([...lineage.assets].map((asset) => [asset, createAssetNode(lineage, asset, subject)]));
  const steps = [...lineage.steps].filter(({ source, sink }) => source !== sink);
  const groups = [...Map.groupBy(steps, ({ source, sink }) => `${source} ${sink}`).values()];
  const edges = groups.map((group) => buildEdge(group, nodes, subject));
  const primaryEdges = selectPrimaryEdges(edges, subject.root !== undefined);
  const secondaryEdges = edges
    .filter((edge) => !primaryEdges.has(edge))
    .map((edge) => ({ ...edge, isSecondary: true }));
  const drawing = createDrawing([...nodes.values()], [...primaryEdges, ...secondaryEdges], "LR");
  return { drawing, edges, secondaryCount: secondaryEdges.length };
}
