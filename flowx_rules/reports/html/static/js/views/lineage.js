// The lineage of one asset or one column, and the lineage of a set of steps.

import { buildAssetUrl, createAnchor, createAssetAnchor } from "report/anchors.js";
import { formatAssetName, getAssetKey, report } from "report/data.js";
import { describeAsset, describeColumnStep } from "report/details.js";
import { createElement } from "report/dom.js";
import { createFilterBar } from "report/filters.js";
import { formatCount } from "report/format.js";
import { createLineageDrawing } from "report/graph/lineage.js";
import { describeSelectedEdge, wrapSelection } from "report/graph/selection.js";
import { createViewport } from "report/graph/viewport.js";
import { createHeading, createNote, createProperties, createSection, createTitleBar } from "report/panel.js";
import { getRoute, NotFoundError, requireIndex } from "report/route.js";
import { getAssetColumns, getColumnSteps, isAssetShown } from "report/steps.js";
import { createColumnGapSection } from "report/tables.js";
import { traceAsset, traceColumn } from "report/traversal.js";

/**
 * @import { Subject } from "report/graph/lineage.js"
 * @import { Step } from "report/steps.js"
 * @import { Lineage } from "report/traversal.js"
 */

/** @param {Step[]} steps @param {number[]} assets Assets to draw even if no step has them. @returns {Lineage} */
export function collectLineage(steps, assets = []) {
  const ends = steps.flatMap(({ source, sink }) => [source, sink]);
  return {
    assets: new Set([...assets, ...ends]),
    steps: new Set(steps),
    omitted: new Map(),
  };
}

/** @param {Step} step */
export function isStepShown({ source, sink }) {
  return isAssetShown(source) && isAssetShown(sink);
}

/** Return the graph of `lineage`, and the panel for the selected card or edge, if any.
 * @param {Lineage} lineage @param {string} label @param {Subject} subject */
export function renderLineage(lineage, label, subject = {}) {
  const { drawing, edges, secondaryCount } = createLineageDrawing(lineage, subject);
  const selectedKey = getRoute().getValue("select");
  const selected = [...lineage.assets].find((asset) => getAssetKey(asset) === selectedKey);
  const content = createViewport(drawing, label);
  if (secondaryCount > 0) {
    content.append(createNote(`${formatCount(secondaryCount, "faint arrow")}: point at a card to see its own.`));
  }
  if (selected === undefined) return { content, selection: describeSelectedEdge(edges) };
  const focusLink = createElement("a", { class: "button", href: buildAssetUrl(selected) }, "Show its lineage");
  return {
    content,
    selection: wrapSelection(describeAsset(selected, focusLink)),
  };
}

/** @param {number} asset @param {string} column @returns {View} */
function renderColumnView(asset, column) {
  const { upstream, downstream, isTruncated, drawn } = traceColumn(asset, column);
  const isKnown = getAssetColumns(asset).some((name) => name.toLowerCase() === column.toLowerCase());
  if (!isKnown && drawn.length === 0) throw new NotFoundError("column", column);
  const title = `${report.assets[asset].path}.${column}`;
  const subject = { root: asset, tracedColumn: column, tracedSteps: drawn };
  const { content, selection } = renderLineage(collectLineage(drawn, [asset]), `Lineage of ${title}`, subject);
  const undrawnCount = upstream.length + downstream.length - drawn.length;
  const rowConditions = getColumnSteps().findSteps(asset, "upstream", (edge) => edge.isIndirect);
  return {
    title,
    tab: "lineage",
    toolbar: [createTitleBar([createLineageAnchor(), createAssetAnchor(asset)], column), createFilterBar()],
    content,
    panel: selection ?? [
      createHeading("Column", column),
      createProperties([
        ["Of", createAssetAnchor(asset)],
        ["Store", report.assets[asset].store],
      ]),
      undrawnCount > 0 && createNote(`${formatCount(undrawnCount, "step")} in the lists below not drawn.`),
      isTruncated && createNote("The lists end early. The columns command prints every step."),
      createSection("Upstream", upstream, describeColumnStep),
      createSection("Downstream", downstream, describeColumnStep),
      createSection("Joins, filters and groups", rowConditions, describeColumnStep, { open: false }),
      createColumnGapSection(asset, column),
    ],
  };
}

export function createLineageAnchor() {
  return createAnchor(getRoute().buildUrl("lineage"), "Lineage");
}

/** @returns {View} */
export function renderAssetView() {
  const route = getRoute();
  const [name, store, column] = ["name", "store", "column"].map((parameter) => route.getValue(parameter));
  const asset = requireIndex(
    report.assets,
    (other) => other.key === name && (!store || other.store === store),
    "asset",
    name,
  );
  if (column) return renderColumnView(asset, column);
  const title = formatAssetName(asset);
  const { content, selection } = renderLineage(traceAsset(asset), `Lineage of ${title}`, { root: asset });
  return {
    title,
    tab: "lineage",
    toolbar: [createTitleBar([createLineageAnchor()], title), createFilterBar()],
    content,
    panel: selection ?? describeAsset(asset),
  };
}
