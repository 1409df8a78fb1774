// Look-ups in the report's tables, and the rendering of one cell.

import { createAnchor } from "report/anchors.js";
import { getAssetKey, report } from "report/data.js";
import { createElement, insertBreakOpportunities } from "report/dom.js";
import { formatNumber } from "report/format.js";
import { createBadge, createSection } from "report/panel.js";
import { getRoute } from "report/route.js";

// The rows of these tables also appear in the panel of their pipeline and activity.
const ANNOTATION_TABLES = ["blind-spots", "assumptions", "findings", "clone-members", "insights", "relationships"];
const MAX_LIST_ITEMS = 4;
const MINUTES_PER_DAY = 24 * 60;

export const allTables = report.tabs.flatMap((tab) => tab.tables);

const assetPaths = new Map(report.assets.map(({ path }, asset) => [getAssetKey(asset), path]));

/** @type {WeakMap<Table, string[]>} */
const rowTextCache = new WeakMap();

/** @param {Cell} cell */
export function formatCell(cell) {
  return Array.isArray(cell) ? cell.join(", ") : String(cell ?? "");
}

/** @param {Table} table @param {string} title */
function findColumnIndex(table, title) {
  return table.columns.findIndex((column) => column.title === title);
}

/** Return the text of each row, in lower case. @param {Table} table */
export function getRowTexts(table) {
  const texts = rowTextCache.get(table) ?? table.rows.map((row) => row.map(formatCell).join(" ").toLowerCase());
  rowTextCache.set(table, texts);
  return texts;
}

/** Return the rows of `table` that contain all `words`, which are in lower case. @param {Table} table @param {string[]} words */
export function findRows(table, words) {
  if (words.length === 0) return table.rows;
  const texts = getRowTexts(table);
  return table.rows.filter((_, index) => words.every((word) => texts[index].includes(word)));
}

/** Return a bar for `value`, in proportion to its column's maximum.
 * @param {Table} table @param {number} columnIndex @param {number} value */
function createBar(table, columnIndex, value) {
  const maximum = table.rows.reduce((largest, row) => Math.max(largest, Number(row[columnIndex])), 1);
  const bar = createElement("i");
  bar.style.width = `${(100 * value) / maximum}%`;
  return createElement("span", { class: "bar-track" }, bar);
}

/** Return a 24-hour axis with a mark at each of `times`. @param {string[]} times As `HH:MM`. */
function createTimeline(times) {
  const marks = times.map((time) => {
    const [hour, minute] = time.split(":").map(Number);
    const mark = createElement("i");
    mark.style.left = `${(100 * (hour * 60 + minute)) / MINUTES_PER_DAY}%`;
    return mark;
  });
  const label =
    times.length > MAX_LIST_ITEMS ? `${times.length} times, ${times[0]} to ${times.at(-1)}` : times.join(", ");
  return times.length > 0 && [createElement("div", { class: "timeline" }, marks), label];
}

/** @param {Table} table @param {Cell[]} row @param {TableColumn} column @param {string} value @returns {Content} */
function renderValue(table, row, { kind, qualifier }, value) {
  const route = getRoute();
  const qualifierValue = formatCell(row[findColumnIndex(table, qualifier)]);
  switch (kind) {
    case "pipeline":
    case "trigger":
      return createAnchor(route.buildUrl(kind, { name: value }), value);
    case "activity":
      return createAnchor(route.buildUrl("pipeline", { name: qualifierValue, activity: value }), value);
    case "asset":
      return createAnchor(
        route.buildUrl("asset", { name: value, store: qualifierValue }),
        assetPaths.get(`${value}@${qualifierValue}`) ?? value,
      );
    case "wave":
      return createAnchor(route.buildUrl("wave-pipelines", { "where-wave": value }), value);
    case "status":
      return createBadge(value);
    default:
      return /\s/.test(value) ? value : insertBreakOpportunities(value);
  }
}

/** @param {Table} table @param {Cell[]} row @param {number} columnIndex @returns {Content} */
export function renderCell(table, row, columnIndex) {
  const cell = row[columnIndex];
  const column = table.columns[columnIndex];
  if (typeof cell === "number")
    return [column.kind === "bar" && createBar(table, columnIndex, cell), formatNumber(cell)];
  if (!Array.isArray(cell)) return cell && renderValue(table, row, column, cell);
  if (column.kind === "times") return createTimeline(cell);
  const items = cell.map((value) => createElement("div", {}, renderValue(table, row, column, value)));
  if (items.length <= MAX_LIST_ITEMS) return items;
  const summary = createElement("summary", {}, `${formatNumber(items.length - MAX_LIST_ITEMS + 1)} more`);
  return [items.slice(0, MAX_LIST_ITEMS - 1), createElement("details", {}, summary, items.slice(MAX_LIST_ITEMS - 1))];
}

/** Return panel sections with the table rows about a pipeline, or about one of its activities.
 * @param {string} pipelineName @param {string} [activityName] */
export function createAnnotations(pipelineName, activityName) {
  return allTables
    .filter(({ id }) => ANNOTATION_TABLES.includes(id))
    .map((table) => {
      const pipelineIndex = table.columns.findIndex(({ kind }) => kind === "pipeline");
      const activityIndex = table.columns.findIndex(({ kind }) => kind === "activity");
      const rows = table.rows.filter(
        (row) => row[pipelineIndex] === pipelineName && (!activityName || row[activityIndex] === activityName),
      );
      const columnIndexes = [...table.columns.keys()].filter(
        (index) =>
          index !== pipelineIndex &&
          !(activityName ? index === activityIndex : table.columns[index].title === "Remedy"),
      );
      return createSection(table.title, rows, (row) =>
        columnIndexes
          .filter((index) => typeof row[index] !== "number")
          .map((index) => createElement("div", {}, renderCell(table, row, index))),
      );
    });
}

/** Return a panel section with the gaps in the column lineage of `asset`, or of one of its columns.
 * @param {number} asset @param {string} [column] */
export function createColumnGapSection(asset, column) {
  const { store, key } = report.assets[asset];
  const table = allTables.find(({ id }) => id === "column-gaps");
  if (!table) return null;
  /** @param {Cell[]} row @param {string} title */
  const getText = (row, title) => formatCell(row[findColumnIndex(table, title)]);
  const rows = table.rows
    .filter((row) => getText(row, "Target") === key && getText(row, "Target store") === store)
    .filter((row) => !column || ["*", column.toLowerCase()].includes(getText(row, "Target column").toLowerCase()));
  return createSection(table.title, rows, (row) => [
    `${getText(row, "Target column")}: ${getText(row, "Reason")}`,
    createElement("small", {}, renderCell(table, row, findColumnIndex(table, "Activity"))),
  ]);
}
