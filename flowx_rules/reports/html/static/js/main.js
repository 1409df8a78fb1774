// Renders the view that the URL names, on load and after each navigation.

import { report } from "report/data.js";
import { createElement, escapeUnprintable, getElement, replaceContent } from "report/dom.js";
import { formatNumber } from "report/format.js";
import { loadLayoutEngine } from "report/graph/layout.js";
import { createBadge } from "report/panel.js";
import { getRoute, NotFoundError } from "report/route.js";
import { enableSearch } from "report/search-box.js";
import { captureViewState, restoreFocus, restoreViewState } from "report/view-state.js";
import { renderAssetView } from "report/views/lineage.js";
import { renderLineageOverview } from "report/views/lineage-overview.js";
import { renderMapView } from "report/views/map.js";
import { renderPipelineView } from "report/views/pipeline.js";
import { renderNotFoundView, renderSearchView } from "report/views/search.js";
import { renderTableView } from "report/views/table.js";
import { renderTriggerView } from "report/views/trigger.js";

/** @import { ViewState } from "report/view-state.js" */

/** @type {Map<string, () => View>} */
const RENDERERS = new Map([
  ["map", renderMapView],
  ["lineage", renderLineageOverview],
  ["pipeline", renderPipelineView],
  ["asset", renderAssetView],
  ["trigger", renderTriggerView],
  ["search", renderSearchView],
]);
for (const tab of report.tabs) {
  for (const table of tab.tables) RENDERERS.set(table.id, () => renderTableView(tab, table));
}

// A route that differs in none of these shows the same subject, so zoom and scroll position carry over to it.
const SUBJECT_PARAMETERS = ["name", "store", "column", "mode", "query"];

/** @type {Map<number, ViewState>} */
const statesByHistoryEntry = new Map();
let current = { entry: 0, subject: "" };

function renderView() {
  const { view } = getRoute();
  try {
    const render = RENDERERS.get(view);
    if (!render) throw new NotFoundError("view", view);
    return render();
  } catch (error) {
    if (error instanceof NotFoundError) return renderNotFoundView(error);
    throw error;
  }
}

/** @param {string} currentTab */
function createTabs(currentTab) {
  const tabs = [
    { id: "map", title: "Overview", count: null },
    { id: "lineage", title: "Lineage", count: null },
    ...report.tabs,
  ];
  return tabs.map(({ id, title, count }) => {
    const attributes = {
      href: getRoute().buildUrl(id),
      "aria-current": id === currentTab && "page",
      "data-focus": `tab:${id}`,
    };
    return createElement("a", attributes, title, count !== null && [" ", createBadge(formatNumber(count), "count")]);
  });
}

/** @param {View} view */
function showView({ title, tab, toolbar, content, panel }) {
  document.title = escapeUnprintable(`${title} · ${report.title}`);
  replaceContent(getElement("tabs"), createTabs(tab));
  replaceContent(getElement("toolbar"), toolbar);
  replaceContent(getElement("content"), content);
  replaceContent(getElement("panel"), panel);
  getElement("panel").hidden = !panel;
}

function handleNavigation() {
  const route = getRoute();
  const previous = { ...current, state: captureViewState() };
  statesByHistoryEntry.set(previous.entry, previous.state);
  if (history.state === null) history.replaceState(Math.random(), "");
  current = {
    entry: history.state,
    subject: JSON.stringify([route.view, ...SUBJECT_PARAMETERS.map((name) => route.getValue(name))]),
  };

  showView(renderView());

  const savedState = statesByHistoryEntry.get(current.entry);
  if (savedState) {
    restoreViewState(savedState);
  } else if (current.subject === previous.subject) {
    previous.state.scrollPositions.delete("panel");
    restoreViewState(previous.state);
  } else {
    restoreViewState();
  }
  const hasFocus = restoreFocus(
    savedState ?? {
      ...previous.state,
      focus: carryFocus(previous.state, current.subject === previous.subject),
    },
  );
  if (!hasFocus && previous.subject) getElement("main").focus({ preventScroll: true });
  if (!savedState && !hasFocus)
    document.querySelector(".card.selected")?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

/** A card's position on screen is kept only within one subject. @param {ViewState} state @param {boolean} isSameSubject */
function carryFocus({ focus }, isSameSubject) {
  return isSameSubject || !focus?.box ? focus : null;
}

await loadLayoutEngine();
enableSearch();
addEventListener("hashchange", handleNavigation);
handleNavigation();
