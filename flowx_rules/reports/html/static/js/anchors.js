// URLs of, and anchors to, the view of each kind of record.

import { formatActivityName, formatAssetName, report } from "report/data.js";
import { createElement, insertBreakOpportunities } from "report/dom.js";
import { getRoute } from "report/route.js";

/** @param {number} cluster */
export function buildClusterUrl(cluster) {
  return getRoute().buildUrl("map", { name: report.clusters[cluster].path });
}

/** @param {number} pipeline @param {string} [mode] */
export function buildPipelineUrl(pipeline, mode) {
  return getRoute().buildUrl("pipeline", {
    name: report.pipelines[pipeline].name,
    mode,
  });
}

/** @param {number} activity */
export function buildActivityUrl(activity) {
  const { pipeline, name } = report.activities[activity];
  return getRoute().buildUrl("pipeline", {
    name: report.pipelines[pipeline].name,
    activity: name,
  });
}

/** @param {number} asset @param {string} [column] */
export function buildAssetUrl(asset, column) {
  const { key, store } = report.assets[asset];
  return getRoute().buildUrl("asset", { name: key, store, column });
}

/** @param {number} trigger */
export function buildTriggerUrl(trigger) {
  return getRoute().buildUrl("trigger", {
    name: report.triggers[trigger].name,
  });
}

/** @param {string} url @param {Content[]} content */
export function createAnchor(url, ...content) {
  return createElement(
    "a",
    { href: url },
    content.map((part) => (typeof part === "string" ? insertBreakOpportunities(part) : part)),
  );
}

/** @param {number} pipeline */
export function createPipelineAnchor(pipeline) {
  return createAnchor(buildPipelineUrl(pipeline), report.pipelines[pipeline].name);
}

/** @param {number} activity */
export function createActivityAnchor(activity) {
  return createAnchor(buildActivityUrl(activity), formatActivityName(activity));
}

/** @param {number} asset */
export function createAssetAnchor(asset) {
  return createAnchor(buildAssetUrl(asset), formatAssetName(asset));
}

/** @param {number} trigger */
export function createTriggerAnchor(trigger) {
  return createAnchor(buildTriggerUrl(trigger), report.triggers[trigger].name);
}
