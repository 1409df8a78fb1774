// The report's data, with indexes for the look-ups that views make.

import { getElement } from "report/dom.js";

/** @type {ReportData} */
export const report = JSON.parse(getElement("report-data").textContent);

/** Group `items` by key. The returned function gives an empty array for an unknown key.
 * @template T, K @param {Iterable<T>} items @param {(item: T) => K} getKey @returns {(key: K) => T[]} */
export function buildIndex(items, getKey) {
  const groups = Map.groupBy(items, getKey);
  return (key) => groups.get(key) ?? [];
}

/** Return the first item for each key. @template T @param {Iterable<T>} items @param {(item: T) => unknown} getKey */
export function removeDuplicates(items, getKey) {
  return [...Map.groupBy(items, getKey).values()].map((group) => group[0]);
}

export const getPipelineActivities = buildIndex(report.activities.keys(), (index) => report.activities[index].pipeline);
export const getActivityAccesses = buildIndex(report.accesses, (access) => access.activity);
export const getAssetAccesses = buildIndex(report.accesses, (access) => access.asset);
export const getActivityCalls = buildIndex(report.calls, (call) => call.activity);

// A key identifies a node by name, so a link that holds one stays valid when the report is regenerated.

/** @param {number} pipeline */
export function getPipelineKey(pipeline) {
  return `pipeline:${report.pipelines[pipeline].name}`;
}

/** @param {number} trigger */
export function getTriggerKey(trigger) {
  return `trigger:${report.triggers[trigger].name}`;
}

/** @param {number} asset */
export function getAssetKey(asset) {
  return `${report.assets[asset].key}@${report.assets[asset].store}`;
}

/** Return a short name that no other asset has. @param {number} asset */
export function formatAssetName(asset) {
  const { path, storeLabel, isPathUnique } = report.assets[asset];
  return isPathUnique ? path : `${path} (${storeLabel})`;
}

/** Split the path of `asset` before the last segment that names something, unlike `<P>` or `*.csv`.
 * A table's name is not split.
 * @param {number} asset */
export function splitAssetPath(asset) {
  const { path, shape } = report.assets[asset];
  const segments = shape === "table" ? [path] : path.split(/(?<=\/)/);
  const index = Math.max(
    segments.findLastIndex((segment) => /\p{L}/u.test(segment.replace(/<P>|\.\w+$/g, ""))),
    0,
  );
  return { directory: segments.slice(0, index).join(""), baseName: segments.slice(index).join("") };
}

/** Return `Pipeline/Activity`. @param {number} activity */
export function formatActivityName(activity) {
  const { pipeline, name } = report.activities[activity];
  return `${report.pipelines[pipeline].name}/${name}`;
}

/** @param {number} trigger */
export function isTriggerStopped(trigger) {
  return ["stopped", "disabled"].includes(report.triggers[trigger].state.toLowerCase());
}
