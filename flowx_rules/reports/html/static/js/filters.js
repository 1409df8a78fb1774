// The filters that the URL's `hide` and `show` parameters select, and their checkboxes.

import { report } from "report/data.js";
import { createElement } from "report/dom.js";
import { getRoute, navigateTo } from "report/route.js";

/** @typedef {{ id: string, label: string, swatch?: string }} Filter */

const HIDDEN_BY_DEFAULT = ["operational", "utilities"];
const CONFIDENCES = ["proven", "likely", "possible"];

/** @param {string} id A filter's id. */
export function isShown(id) {
  const route = getRoute();
  return HIDDEN_BY_DEFAULT.includes(id) ? route.getValues("show").includes(id) : !route.getValues("hide").includes(id);
}

/** Return the match kinds that pass both the confidence filter and the match kind filter. */
export function getShownMatchKinds() {
  const kinds = Object.entries(report.matchKinds).filter(
    ([kind, { confidence }]) => isShown(confidence) && isShown(`match:${kind}`),
  );
  return new Set(kinds.map(([kind]) => kind));
}

/** Memoize `compute` for as long as the filters do not change. @template T @param {() => T} compute */
export function memoizeByFilters(compute) {
  /** @type {{ key: string, value: T } | undefined} */
  let cached;
  return () => {
    const key = getRoute().buildUrl("");
    if (cached?.key !== key) cached = { key, value: compute() };
    return cached.value;
  };
}

/** Return the highest of `confidences`. @param {string[]} confidences */
export function getHighestConfidence(confidences) {
  return CONFIDENCES.find((confidence) => confidences.includes(confidence)) ?? "proven";
}

/** @param {Filter} filter */
function createCheckbox({ id, label, swatch }) {
  const input = createElement("input", {
    type: "checkbox",
    checked: isShown(id),
    "data-focus": `filter:${id}`,
  });
  const parameter = HIDDEN_BY_DEFAULT.includes(id) ? "show" : "hide";
  input.addEventListener("change", () => navigateTo(getRoute().buildToggledUrl(parameter, id)));
  return createElement("label", {}, input, swatch && createElement("span", { class: `swatch ${swatch}` }), label);
}

/** @param {string} label @param {(Filter | false)[]} filters */
function createGroup(label, filters) {
  const checkboxes = filters.map((filter) => filter && createCheckbox(filter)).filter(Boolean);
  if (checkboxes.length === 0) return null;
  return createElement("div", { role: "group", "aria-label": label }, createElement("b", {}, label), checkboxes);
}

/** @param {{ controlLinks?: boolean, utilities?: boolean }} options The filters that apply beside those on data. */
export function createFilterBar({ controlLinks = false, utilities = false } = {}) {
  const kinds = Object.keys(report.matchKinds);
  const confidences = CONFIDENCES.filter((name) => kinds.some((kind) => report.matchKinds[kind].confidence === name));
  const hiddenKindCount = kinds.filter((kind) => !isShown(`match:${kind}`)).length;
  return createElement(
    "div",
    { class: "filters" },
    createGroup("Show", [
      controlLinks && { id: "calls", label: "Calls", swatch: "call" },
      controlLinks && { id: "triggers", label: "Triggers", swatch: "start" },
      controlLinks && {
        id: "stopped",
        label: "Stopped triggers",
        swatch: "start stopped",
      },
      utilities &&
        report.pipelines.some(({ isUtility }) => isUtility) && {
          id: "utilities",
          label: "Helper links",
        },
      report.assets.some(({ isOperational }) => isOperational) && {
        id: "operational",
        label: "Operational assets",
      },
    ]),
    createGroup(
      "Hand-offs",
      confidences.map((name) => ({
        id: name,
        label: name,
        swatch: `data ${name}`,
      })),
    ),
    kinds.length > 1 &&
      createElement(
        "details",
        { class: "menu", "data-section": "Match kinds" },
        createElement("summary", {}, "Match kinds", hiddenKindCount > 0 && ` (${hiddenKindCount} hidden)`),
        createGroup(
          "Matched by",
          kinds.map((kind) => ({ id: `match:${kind}`, label: kind })),
        ),
      ),
  );
}
