// The links between pipelines and triggers that pass the filters: calls, starts, storage events and hand-offs.

import { createActivityAnchor, createAssetAnchor, createPipelineAnchor, createTriggerAnchor } from "report/anchors.js";
import { buildIndex, getPipelineKey, getTriggerKey, isTriggerStopped, report } from "report/data.js";
import { createElement } from "report/dom.js";
import { getShownMatchKinds, isShown, memoizeByFilters } from "report/filters.js";
import { ACCESS_VERBS } from "report/format.js";
import { createBadge } from "report/panel.js";

/**
 * @typedef {{ kind: "pipeline" | "trigger" | "cluster", index: number, key: string }} MapNode
 * @typedef {object} Link
 * @property {"call" | "start" | "event" | "data"} kind
 * @property {MapNode} source
 * @property {MapNode} target
 * @property {string} style A hand-off's confidence, "stopped", or "".
 * @property {() => Content} describe
 */

/** @type {MapNode[]} */
export const pipelineNodes = report.pipelines.map((_, index) => ({
  kind: "pipeline",
  index,
  key: getPipelineKey(index),
}));

/** @type {MapNode[]} */
export const triggerNodes = report.triggers.map((_, index) => ({
  kind: "trigger",
  index,
  key: getTriggerKey(index),
}));

/** @type {MapNode[]} */
export const clusterNodes = report.clusters.map(({ path }, index) => ({
  kind: "cluster",
  index,
  key: `folder:${path}`,
}));

/** @param {number} activity */
function getOwnerNode(activity) {
  return pipelineNodes[report.activities[activity].pipeline];
}

/** @param {number} trigger */
export function isTriggerShown(trigger) {
  return isShown("triggers") && (isShown("stopped") || !isTriggerStopped(trigger));
}

/** @param {string} matchKind */
export function describeMatch(matchKind) {
  const { confidence, description } = report.matchKinds[matchKind];
  return createElement("small", {}, createBadge(confidence), ` ${description} (${matchKind}).`);
}

/** @param {Handoff} handoff */
export function describeHandoff({ producer, consumer, asset, access, matchKind }) {
  return [
    [createActivityAnchor(producer), " writes ", createAssetAnchor(asset)],
    [", and ", createActivityAnchor(consumer), ` ${ACCESS_VERBS[access]} it.`],
    describeMatch(matchKind),
  ];
}

/** @returns {Generator<Link>} */
function* iterateCallLinks() {
  for (const { activity, callee, waits } of isShown("calls") ? report.calls : []) {
    yield {
      kind: "call",
      source: getOwnerNode(activity),
      target: pipelineNodes[callee],
      style: "",
      describe: () => [
        [createActivityAnchor(activity), " calls ", createPipelineAnchor(callee)],
        waits ? " and waits for it." : " and does not wait for it.",
      ],
    };
  }
}

/** @returns {Generator<Link>} */
function* iterateTriggerLinks() {
  for (const [trigger, { pipelines, schedule }] of report.triggers.entries()) {
    const isStopped = isTriggerStopped(trigger);
    for (const pipeline of isTriggerShown(trigger) ? pipelines : []) {
      yield {
        kind: "start",
        source: triggerNodes[trigger],
        target: pipelineNodes[pipeline],
        style: isStopped ? "stopped" : "",
        describe: () => [
          [createTriggerAnchor(trigger), isStopped ? " would start " : " starts ", createPipelineAnchor(pipeline), "."],
          createElement("small", {}, isStopped && [createBadge("Stopped"), " "], schedule),
        ],
      };
    }
  }
  for (const { activity, trigger, key } of report.events.filter((event) => isTriggerShown(event.trigger))) {
    yield {
      kind: "event",
      source: getOwnerNode(activity),
      target: triggerNodes[trigger],
      style: isTriggerStopped(trigger) ? "stopped" : "",
      describe: () => [
        createActivityAnchor(activity),
        ` writes ${key}, which fires `,
        createTriggerAnchor(trigger),
        ".",
      ],
    };
  }
}

/** The hand-offs that pass the confidence and match kind filters, operational ones included. */
export const getMatchedHandoffs = memoizeByFilters(() => {
  const matchKinds = getShownMatchKinds();
  return report.handoffs.filter((handoff) => matchKinds.has(handoff.matchKind));
});

/** @returns {Generator<Link>} */
function* iterateDataLinks() {
  const showsOperational = isShown("operational");
  for (const handoff of getMatchedHandoffs()) {
    if (report.assets[handoff.asset].isOperational && !showsOperational) continue;
    yield {
      kind: "data",
      source: getOwnerNode(handoff.producer),
      target: getOwnerNode(handoff.consumer),
      style: report.matchKinds[handoff.matchKind].confidence,
      describe: () => describeHandoff(handoff),
    };
  }
}

export const getShownLinks = memoizeByFilters(() => {
  const all = [...iterateTriggerLinks(), ...iterateCallLinks(), ...iterateDataLinks()];
  return {
    all,
    getIncoming: buildIndex(all, (link) => link.target),
    getOutgoing: buildIndex(all, (link) => link.source),
  };
});

/** Nearly everything calls or feeds a shared helper, so these links would hide the others. @param {Link} link */
export function isUtilityLink({ kind, target }) {
  return kind !== "start" && target.kind === "pipeline" && report.pipelines[target.index].isUtility;
}
