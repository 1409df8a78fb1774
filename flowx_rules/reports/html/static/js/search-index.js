// Finds records by name, and table rows by any text.

import { buildActivityUrl, buildAssetUrl, buildClusterUrl, buildPipelineUrl, buildTriggerUrl } from "report/anchors.js";
import { formatActivityName, formatAssetName, report } from "report/data.js";
import { capitalize, formatCount, splitQuery } from "report/format.js";
import { getRoute } from "report/route.js";
import { getColumnSteps, getOwnColumns } from "report/steps.js";
import { allTables, findRows, getRowTexts } from "report/tables.js";

/** @typedef {{ kind: string, name: string, context: string, keywords?: string, buildUrl: () => string }} SearchResult */

/** @returns {Generator<SearchResult>} */
function* iterateEntries() {
  for (const [index, { name, cluster }] of report.pipelines.entries()) {
    const context = cluster === null ? "Not in the export" : report.clusters[cluster].path;
    yield {
      kind: "Pipeline",
      name,
      context,
      buildUrl: () => buildPipelineUrl(index),
    };
  }
  for (const [index, { key, path, store, storeLabel, shape }] of report.assets.entries()) {
    const kind = capitalize(shape || "asset");
    yield { kind, name: path, context: storeLabel, keywords: `${store} ${key}`, buildUrl: () => buildAssetUrl(index) };
  }
  for (const [index, { name, schedule }] of report.triggers.entries()) {
    yield {
      kind: "Trigger",
      name,
      context: schedule,
      buildUrl: () => buildTriggerUrl(index),
    };
  }
  for (const [index, { name, path }] of report.clusters.entries()) {
    yield {
      kind: "Pipeline folder",
      name,
      context: path,
      buildUrl: () => buildClusterUrl(index),
    };
  }
  for (const [index, { name, pipeline, code, datasets }] of report.activities.entries()) {
    const buildUrl = () => buildActivityUrl(index);
    const user = formatActivityName(index);
    yield {
      kind: "Activity",
      name,
      context: report.pipelines[pipeline].name,
      buildUrl,
    };
    for (const { kind, name: codeName, file } of code) {
      yield {
        kind: capitalize(kind),
        name: codeName,
        context: file ? `${user}, ${file}` : user,
        buildUrl,
      };
    }
    for (const dataset of datasets) yield { kind: "Dataset", name: dataset, context: user, buildUrl };
  }
  for (const index of report.assets.keys()) {
    for (const name of getOwnColumns(index).filter((column) => column !== "*")) {
      yield {
        kind: "Column",
        name,
        context: formatAssetName(index),
        keywords: `${report.assets[index].path}.${name}`,
        buildUrl: () => buildAssetUrl(index, name),
      };
    }
  }
}

/** @type {{ result: SearchResult, name: string, text: string }[] | undefined} */
let entries;

function getEntries() {
  entries ??= [...iterateEntries()].map((result) => {
    const name = result.name.toLowerCase();
    return { result, name, text: `${result.keywords ?? ""} ${result.context}/${name}`.toLowerCase() };
  });
  return entries;
}

/** Build the index in idle periods, one part in each, so that the first search does not wait for it. */
export function prepareSearchIndex() {
  const tasks = [getColumnSteps, getEntries, ...allTables.map((table) => () => getRowTexts(table))];
  const runNextTask = () => {
    tasks.shift()?.();
    if (tasks.length > 0) requestIdleCallback(runNextTask);
  };
  if ("requestIdleCallback" in globalThis) requestIdleCallback(runNextTask);
}

/** Return a lower number for a better match. @param {string} name @param {string} phrase @param {string[]} words */
function rankMatch(name, phrase, words) {
  const conditions = [
    name === phrase,
    name.endsWith(`.${phrase}`) || name.endsWith(`/${phrase}`),
    words.every((word) => name.includes(word)),
    words.some((word) => name.includes(word)),
    true,
  ];
  return conditions.indexOf(true);
}

/** Return the records that contain every word of `query`, best first, and then the tables with such rows.
 * @param {string} query @returns {SearchResult[]} */
export function findResults(query) {
  const words = splitQuery(query);
  if (words.length === 0) return [];
  const phrase = query.trim().toLowerCase();
  const records = getEntries()
    .filter(({ text }) => words.every((word) => text.includes(word)))
    .map(({ result, name }) => ({
      result,
      rank: rankMatch(name, phrase, words),
    }))
    .sort((left, right) => left.rank - right.rank)
    .map(({ result }) => result);
  const tables = allTables
    .map((table) => ({ table, rowCount: findRows(table, words).length }))
    .filter(({ rowCount }) => rowCount > 0)
    .map(({ table, rowCount }) => ({
      kind: "List",
      name: table.title,
      context: formatCount(rowCount, "matching row"),
      buildUrl: () => getRoute().buildUrl(table.id, { filter: query }),
    }));
  return [...records, ...tables];
}
