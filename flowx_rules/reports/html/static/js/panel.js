// Building blocks of the toolbar and the side panel.

import { appendContent, createButton, createElement } from "report/dom.js";
import { formatNumber } from "report/format.js";
import { getRoute, updateRoute } from "report/route.js";

const INITIAL_ITEM_COUNT = 12;

/** @param {string} text @param {string} [tone] A class name; by default, `text` in lower case. */
export function createBadge(text, tone = text.toLowerCase().replace(/[^a-z]+/g, "-")) {
  return createElement("span", { class: "badge", "data-tone": tone }, text);
}

/** @param {string} kind @param {string} name @param {Content} badges */
export function createHeading(kind, name, badges = null) {
  return [createElement("p", { class: "kind" }, kind, " ", badges), createElement("h2", {}, name)];
}

/** @param {Content[]} content */
export function createNote(...content) {
  return createElement("p", { class: "note" }, content);
}

/** Return a description list of the pairs that have a value. @param {[string, Content][]} properties */
export function createProperties(properties) {
  const entries = properties
    .filter(([, value]) => value)
    .map(([label, value]) => [createElement("dt", {}, label), createElement("dd", {}, value)]);
  return entries.length > 0 && createElement("dl", { class: "properties" }, entries);
}

/** @param {[string, string][]} figures Label and value pairs. */
export function createFigures(figures) {
  const tiles = figures.map(([label, value]) =>
    createElement("div", {}, createElement("dt", {}, label), createElement("dd", {}, value)),
  );
  return createElement("dl", { class: "figures" }, tiles);
}

/** Return a collapsible list of `items`, or null if there are none. A button renders the items after the first few.
 * @template T @param {string} title @param {T[]} items @param {(item: T) => Content} renderItem */
export function createSection(title, items, renderItem, { open = true } = {}) {
  if (items.length === 0) return null;
  /** @param {T} item */
  const createListItem = (item) => createElement("li", {}, renderItem(item));
  const shownCount = getRoute().getValues("all").includes(title) ? items.length : INITIAL_ITEM_COUNT;
  const list = createElement("ul", {}, items.slice(0, shownCount).map(createListItem));
  const button = createButton(`Show all ${formatNumber(items.length)}`, { class: "more" }, () => {
    appendContent(list, items.slice(shownCount).map(createListItem));
    list.children[shownCount].querySelector("a")?.focus({ preventScroll: true });
    button.remove();
    updateRoute({ all: [...getRoute().getValues("all"), title] });
  });
  const summary = createElement("summary", {}, title, " ", createBadge(formatNumber(items.length), "count"));
  return createElement("details", { open, "data-section": title }, summary, list, items.length > shownCount && button);
}

/** @param {string} label @param {{ title: Content, url: string, isCurrent: boolean }[]} options */
export function createSwitch(label, options) {
  const anchors = options.map(({ title, url, isCurrent }, index) =>
    createElement(
      "a",
      {
        href: url,
        "aria-current": isCurrent && "true",
        "data-focus": `${label}:${index}`,
      },
      title,
    ),
  );
  return createElement("nav", { class: "switch", "aria-label": label }, anchors);
}

/** @param {Content[]} ancestors @param {string} current @param {Content} controls */
export function createTitleBar(ancestors, current, controls = null) {
  const items = [...ancestors, createElement("b", {}, current)].map((item) => createElement("li", {}, item));
  const breadcrumbs = createElement("nav", { "aria-label": "Breadcrumbs" }, createElement("ol", {}, items));
  return createElement("div", { class: "title-bar" }, breadcrumbs, controls);
}
