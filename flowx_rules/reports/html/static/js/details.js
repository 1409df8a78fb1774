// The side panel for an activity, an asset or a lineage step.

import {
  buildAssetUrl,
  createActivityAnchor,
  createAnchor,
  createAssetAnchor,
  createPipelineAnchor,
} from "report/anchors.js";
import { getActivityAccesses, getActivityCalls, getAssetAccesses, report, splitAssetPath } from "report/data.js";
import { createElement } from "report/dom.js";
import { getShownMatchKinds } from "report/filters.js";
import { ACCESS_VERBS, capitalize } from "report/format.js";
import { describeHandoff, describeMatch, getMatchedHandoffs } from "report/links.js";
import { createBadge, createHeading, createNote, createProperties, createSection } from "report/panel.js";
import { getAssetColumns, getMatchesByRead, getMatchesByWritten } from "report/steps.js";
import { createAnnotations, createColumnGapSection } from "report/tables.js";

/** @import { ColumnStep, Step } from "report/steps.js" */

/** @param {Access} access */
function describeAccessKind({ kind }) {
  return kind !== "read" && kind !== "write" && [" ", createBadge(ACCESS_VERBS[kind])];
}

/** @param {Access} access */
export function describeAccessedAsset(access) {
  const { storeLabel, isPathUnique, isOperational } = report.assets[access.asset];
  const operationalBadge = isOperational && [" ", createBadge("Operational")];
  return [
    createAssetAnchor(access.asset),
    describeAccessKind(access),
    operationalBadge,
    isPathUnique && createElement("small", {}, storeLabel),
  ];
}

/** @param {Access} access */
export function isModification({ kind }) {
  return kind === "write" || kind === "clear";
}

/** @param {Activity["code"][number]} code */
function describeCode({ kind, name, file }) {
  return [name, createElement("small", {}, file ? `${capitalize(kind)} in ${file}` : capitalize(kind))];
}

/** @param {Activity["dependencies"][number]} dependency */
function describeDependency({ activity, conditions }) {
  return [createActivityAnchor(activity), createElement("small", {}, conditions.join(" or "))];
}

/** @param {number} index */
export function describeActivity(index) {
  const activity = report.activities[index];
  const accesses = getActivityAccesses(index);
  const handoffs = getMatchedHandoffs();
  return [
    createHeading("Activity", activity.name, activity.state && createBadge(activity.state)),
    createProperties([
      ["Type", activity.type],
      ["Pipeline", createPipelineAnchor(activity.pipeline)],
      ["Inside", activity.parent !== null && [createActivityAnchor(activity.parent), ` ${activity.branch}`]],
      ["Datasets", activity.datasets.join(", ")],
      ...activity.properties,
    ]),
    createSection("Calls", getActivityCalls(index), ({ callee }) => createPipelineAnchor(callee)),
    createSection("Code", activity.code, describeCode),
    createSection(
      "Reads",
      accesses.filter((access) => !isModification(access)),
      describeAccessedAsset,
    ),
    createSection("Writes", accesses.filter(isModification), describeAccessedAsset),
    createSection(
      "Fed by",
      handoffs.filter(({ consumer }) => consumer === index),
      describeHandoff,
    ),
    createSection(
      "Feeds",
      handoffs.filter(({ producer }) => producer === index),
      describeHandoff,
    ),
    createSection("Depends on", activity.dependencies, describeDependency),
    createAnnotations(report.pipelines[activity.pipeline].name, activity.name),
  ];
}

/** Return every activity that reads `asset`: by its name, or through a directory or wildcard that matches it.
 * @param {number} asset @returns {Content[]} */
function describeReaders(asset) {
  const matchKinds = getShownMatchKinds();
  const directReads = getAssetAccesses(asset).filter((access) => !isModification(access));
  const matches = getMatchesByWritten(asset).filter(({ matchKind }) => matchKinds.has(matchKind));
  return [
    ...directReads.map((access) => [createActivityAnchor(access.activity), describeAccessKind(access)]),
    ...matches.map(({ activity, read, matchKind }) => [
      [createActivityAnchor(activity), " as ", createAssetAnchor(read)],
      describeMatch(matchKind),
    ]),
  ];
}

/** @param {number} index @param {Content} actions */
export function describeAsset(index, actions = null) {
  const { key, path, store, shape, isFixed, isOperational } = report.assets[index];
  const matchKinds = getShownMatchKinds();
  const matched = getMatchesByRead(index).filter(({ matchKind }) => matchKinds.has(matchKind));
  return [
    createHeading(shape || "Asset", path, isOperational && createBadge("Operational")),
    createProperties([
      ["Store", store],
      ["Full name", key !== path && key],
    ]),
    !isFixed && key.includes("<P>") && createNote("<P> is a value that is known only at run time."),
    actions,
    createSection("Written by", getAssetAccesses(index).filter(isModification), (access) => [
      createActivityAnchor(access.activity),
      describeAccessKind(access),
    ]),
    createSection("Matches", [...new Set(matched.map(({ written }) => written))], createAssetAnchor),
    createSection("Read by", describeReaders(index), (content) => content),
    createSection("Columns", getAssetColumns(index), (column) => createAnchor(buildAssetUrl(index, column), column)),
    createColumnGapSection(index),
  ];
}

/** @param {Step} step */
export function describeStep({ activity, source, sink, position, matchKind }) {
  return [
    [
      createActivityAnchor(activity),
      " reads ",
      createAssetAnchor(source),
      " and writes ",
      createAssetAnchor(sink),
      ".",
    ],
    position && createElement("small", {}, position),
    matchKind && describeMatch(matchKind),
  ];
}

/** @param {number} asset @param {string} column */
function createColumnAnchor(asset, column) {
  return createAnchor(buildAssetUrl(asset, column), column || "all rows");
}

/** @param {ColumnStep} step */
export function describeColumnStep({ activity, source, sourceColumn, sink, sinkColumn, ...step }) {
  const assetNames = [source, sink].map((asset) => splitAssetPath(asset).baseName);
  return [
    [createColumnAnchor(source, sourceColumn), " → ", createColumnAnchor(sink, sinkColumn), " "],
    createBadge(step.transformation.replace("_", " "), "count"),
    step.expression && createElement("code", {}, step.expression),
    createElement("small", {}, assetNames.join(" → ")),
    createElement("small", {}, createActivityAnchor(activity), step.position && `, ${step.position}`),
    step.matchKind && describeMatch(step.matchKind),
  ];
}
