// The activity graph of a pipeline. Each branch of a container is a drawing of its own inside the container's card.

import { createActivityAnchor, createAssetAnchor, createPipelineAnchor } from "report/anchors.js";
import { getActivityAccesses, getActivityCalls, getPipelineActivities, report } from "report/data.js";
import { isModification } from "report/details.js";
import { createElement, joinClassNames } from "report/dom.js";
import { ACCESS_VERBS, formatCount, formatNumber } from "report/format.js";
import { createBlindSpotBadge, createCard } from "report/graph/cards.js";
import { createDrawing } from "report/graph/drawing.js";
import { createBadge, createHeading, createNote } from "report/panel.js";
import { getRoute } from "report/route.js";
import { isAssetShown } from "report/steps.js";

/** @import { GraphEdge } from "report/graph/drawing.js" */

const MAX_LINES_PER_VERB = 2;

/** Return the lines of an activity's card: what it calls, runs, reads and writes. @param {number} activity @param {string} url */
function createSummaryLines(activity, url) {
  /** @type {{ verb: string, render: () => Content }[]} */
  const lines = [
    ...getActivityCalls(activity).map(({ callee }) => ({
      verb: "calls",
      render: () => createPipelineAnchor(callee),
    })),
    ...report.activities[activity].code.map(({ name }) => ({
      verb: "runs",
      render: () => name,
    })),
    ...getActivityAccesses(activity)
      .filter(({ asset }) => isAssetShown(asset))
      .sort((left, right) => Number(isModification(left)) - Number(isModification(right)))
      .map(({ kind, asset }) => ({
        verb: ACCESS_VERBS[kind],
        render: () => createAssetAnchor(asset),
      })),
  ];
  const entries = [...Map.groupBy(lines, (line) => line.verb)].map(([verb, group]) => {
    const shown = group.slice(0, MAX_LINES_PER_VERB).map(({ render }) => createElement("dd", {}, render()));
    const remainder = `${formatNumber(group.length - shown.length)} more`;
    const moreLink = createElement("dd", {}, createElement("a", { href: url, class: "remainder" }, remainder));
    return [createElement("dt", { class: verb }, verb), shown, group.length > shown.length && moreLink];
  });
  const hiddenCount = new Set(
    getActivityAccesses(activity)
      .map(({ asset }) => asset)
      .filter((asset) => !isAssetShown(asset)),
  ).size;
  if (hiddenCount > 0) {
    const link = createElement("a", { href: url, class: "remainder" }, formatCount(hiddenCount, "operational asset"));
    entries.push([createElement("dt", {}, "uses"), createElement("dd", {}, link)]);
  }
  return entries.length > 0 && createElement("dl", { class: "card-lines" }, entries);
}

/** @param {number} activity @param {Activity["dependencies"][number]} dependency @returns {GraphEdge} */
function buildDependencyEdge(activity, { activity: predecessor, conditions }) {
  const [source, target] = [report.activities[predecessor].name, report.activities[activity].name];
  const condition = conditions.join(" or ") || "Succeeded";
  return {
    source: `activity:${source}`,
    target: `activity:${target}`,
    key: `dependency ${source} to ${target}`,
    label: `${source} to ${target}: ${condition}`,
    className: `dependency ${conditions.length > 1 ? "completed" : condition.toLowerCase().replace(/\W/g, "")}`,
    describe: () => [
      createHeading("Dependency", `${source} to ${target}`),
      createNote(
        createActivityAnchor(activity),
        " starts when ",
        createActivityAnchor(predecessor),
        ` has status ${condition}.`,
      ),
    ],
  };
}

/** Return the drawing of `pipeline`, and its edges at every depth. @param {number} pipeline */
export function createActivityDrawing(pipeline) {
  const route = getRoute();
  const children = Map.groupBy(getPipelineActivities(pipeline), (activity) => report.activities[activity].parent);
  /** @type {GraphEdge[]} */
  const allEdges = [];

  /** @param {number} activity */
  function createNode(activity) {
    const { name, type, state, runSummary } = report.activities[activity];
    const key = `activity:${name}`;
    const url = route.buildChangedUrl({
      activity: name,
      select: null,
      all: null,
    });
    const branches = [...Map.groupBy(children.get(activity) ?? [], (child) => report.activities[child].branch)];
    const header = {
      key,
      url,
      title: name,
      subtitle: [
        type,
        state && [" ", createBadge(state)],
        createBlindSpotBadge([activity]),
        runSummary && [createElement("br"), runSummary],
      ],
      className: joinClassNames(
        branches.length > 0 ? "activity container" : "activity",
        state && "disabled",
        route.getValue("activity") === name && "selected",
      ),
    };
    const branchElements = branches.map(([label, members]) =>
      createElement(
        "div",
        { class: "branch" },
        label && createElement("small", {}, label),
        createBranchDrawing(members),
      ),
    );
    return {
      key,
      card: createCard(header, createSummaryLines(activity, url), branchElements),
    };
  }

  /** @param {number[]} members @returns {HTMLElement} */
  function createBranchDrawing(members) {
    const siblings = new Set(members);
    const edges = members.flatMap((activity) =>
      report.activities[activity].dependencies
        .filter((dependency) => siblings.has(dependency.activity))
        .map((dependency) => buildDependencyEdge(activity, dependency)),
    );
    allEdges.push(...edges);
    // The viewport initially shows the first node, so the activities that start the branch come first.
    const ordered = members.toSorted(
      (left, right) =>
        Math.sign(report.activities[left].dependencies.length) -
        Math.sign(report.activities[right].dependencies.length),
    );
    return createDrawing(ordered.map(createNode), edges);
  }

  return {
    drawing: createBranchDrawing(children.get(null) ?? []),
    edges: allEdges,
  };
}
