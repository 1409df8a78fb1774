// A table with a text filter, a drop-down filter for each category column, and sortable columns.

import { appendContent, createButton, createElement, replaceContent } from "report/dom.js";
import { compareText, formatCount, formatNumber, splitQuery } from "report/format.js";
import { createBadge, createNote, createSwitch } from "report/panel.js";
import { getRoute, updateRoute } from "report/route.js";
import { findRows, formatCell, renderCell } from "report/tables.js";

const PAGE_SIZE = 50;

/** Return the name by which the URL refers to `column`. @param {TableColumn} column */
function getColumnId({ title }) {
  return title.toLowerCase().replace(/[^a-z0-9]+/g, "-");
}

/** @param {Cell} cell */
function isEmptyCell(cell) {
  return formatCell(cell) === "";
}

/** Sort by the column that `sort` names, descending if it starts with "-". Empty cells come last.
 * @param {Table} table @param {Cell[][]} rows @param {string} sort */
function sortRows(table, rows, sort) {
  const index = table.columns.findIndex((column) => getColumnId(column) === sort.replace(/^-/, ""));
  if (index < 0) return rows;
  const sign = sort.startsWith("-") ? -1 : 1;
  return rows.toSorted(({ [index]: left }, { [index]: right }) => {
    if (typeof left === "number" && typeof right === "number") return sign * (left - right);
    return (
      Number(isEmptyCell(left)) - Number(isEmptyCell(right)) || sign * compareText(formatCell(left), formatCell(right))
    );
  });
}

/** Return the rows that the URL selects, in its order. @param {Table} table */
function selectRows(table) {
  const route = getRoute();
  let rows = findRows(table, splitQuery(route.getValue("filter")));
  for (const [index, column] of table.columns.entries()) {
    const value = route.getValue(`where-${getColumnId(column)}`);
    if (value) rows = rows.filter((row) => [row[index]].flat().includes(value));
  }
  return sortRows(table, rows, route.getValue("sort"));
}

/** @param {Table} table @param {number} columnIndex @param {() => void} refresh */
function createCategoryFilter(table, columnIndex, refresh) {
  const column = table.columns[columnIndex];
  if (column.kind !== "category" && column.kind !== "status") return null;
  const parameter = `where-${getColumnId(column)}`;
  const selected = getRoute().getValue(parameter);
  const groups = Map.groupBy(table.rows.flatMap((row) => row[columnIndex]).filter(Boolean), String);
  if (groups.size < 2 && !selected) return null;
  const options = [...new Set([...groups.keys(), selected])]
    .filter(Boolean)
    .sort(compareText)
    .map((value) =>
      createElement("option", { value, selected: value === selected }, `${value} (${groups.get(value)?.length ?? 0})`),
    );
  const everything = createElement("option", { value: "" }, `${column.title}: all`);
  const select = createElement("select", { "aria-label": column.title }, everything, options);
  select.addEventListener("change", () => {
    updateRoute({ [parameter]: select.value, rows: null });
    refresh();
  });
  return select;
}

/** @param {() => void} refresh */
function createTextFilter(refresh) {
  const value = getRoute().getValue("filter");
  const input = createElement("input", {
    type: "search",
    "aria-label": "Filter rows",
    placeholder: "Filter rows",
    value,
  });
  input.addEventListener("input", () => {
    updateRoute({ filter: input.value, rows: null });
    refresh();
  });
  return input;
}

/** @param {TableColumn} column @param {() => void} refresh */
function createHeaderCell(column, refresh) {
  const id = getColumnId(column);
  const button = createButton(column.title, {}, () => {
    const [first, second] = ["number", "bar"].includes(column.kind) ? [`-${id}`, id] : [id, `-${id}`];
    updateRoute({
      sort: getRoute().getValue("sort") === first ? second : first,
    });
    refresh();
  });
  return createElement("th", { scope: "col", class: column.kind }, button);
}

/** @param {Tab} tab @param {Table} table @returns {View} */
export function renderTableView(tab, table) {
  const body = createElement("tbody");
  const status = createElement("span", { role: "status", class: "note" });
  const headerCells = table.columns.map((column) => createHeaderCell(column, refresh));
  const moreButton = createButton("", { class: "more" }, () => {
    updateRoute({ rows: String(body.children.length + PAGE_SIZE) });
    appendRows();
  });

  function appendRows() {
    const rows = selectRows(table);
    const shownCount = Number(getRoute().getValue("rows")) || PAGE_SIZE;
    for (const row of rows.slice(body.children.length, shownCount)) {
      const cells = table.columns.map(({ kind }, index) =>
        createElement("td", { class: kind }, renderCell(table, row, index)),
      );
      appendContent(body, createElement("tr", {}, cells));
    }
    const total = formatCount(table.rows.length, "row");
    status.textContent = rows.length < table.rows.length ? `${formatNumber(rows.length)} of ${total}` : total;
    moreButton.textContent = `Show more (${formatNumber(rows.length - shownCount)} remaining)`;
    moreButton.hidden = rows.length <= shownCount;
  }

  function refresh() {
    const sort = getRoute().getValue("sort");
    for (const [index, cell] of headerCells.entries()) {
      const id = getColumnId(table.columns[index]);
      cell.ariaSort = { [id]: "ascending", [`-${id}`]: "descending" }[sort] ?? null;
    }
    replaceContent(body, null);
    appendRows();
  }

  refresh();
  const tableOptions = tab.tables.map(({ id, title, rows }) => ({
    title: [title, " ", createBadge(formatNumber(rows.length), "count")],
    url: getRoute().buildUrl(id),
    isCurrent: id === table.id,
  }));
  const categoryFilters = table.columns.map((_, index) => createCategoryFilter(table, index, refresh));
  const element = createElement("table", {}, createElement("thead", {}, createElement("tr", {}, headerCells)), body);
  const scrollAttributes = {
    class: "list",
    "data-scroll": "list",
    tabindex: 0,
    role: "group",
    "aria-label": table.title,
  };
  return {
    title: table.title,
    tab: tab.id,
    toolbar: [
      createElement(
        "div",
        { class: "title-bar" },
        createElement("h2", {}, table.title),
        tab.tables.length > 1 && createSwitch("Tables", tableOptions),
      ),
      createNote(table.description),
      createElement("div", { class: "filters" }, createTextFilter(refresh), categoryFilters, status),
    ],
    content: createElement("div", scrollAttributes, element, moreButton),
  };
}
