// One trigger: its schedule, and the pipelines that it starts, transitively.

import { createAnchor, createPipelineAnchor } from "report/anchors.js";
import { removeDuplicates, report } from "report/data.js";
import { createFilterBar, isShown } from "report/filters.js";
import { createLinkSection } from "report/graph/bundles.js";
import { collectReachableLinks, isInvocation, renderNeighborhood } from "report/graph/neighborhood.js";
import { getShownLinks, isUtilityLink, triggerNodes } from "report/links.js";
import { createBadge, createHeading, createProperties, createSection, createTitleBar } from "report/panel.js";
import { getRoute, requireIndex } from "report/route.js";

/** @returns {View} */
export function renderTriggerView() {
  const route = getRoute();
  const name = route.getValue("name");
  const trigger = requireIndex(report.triggers, (candidate) => candidate.name === name, "trigger", name);
  const { type, state, schedule, pipelines } = report.triggers[trigger];
  const node = triggerNodes[trigger];
  const { getIncoming, getOutgoing } = getShownLinks();
  const invocations = collectReachableLinks(node, (caller) => getOutgoing(caller).filter(isInvocation));
  // Every pipeline is drawn, a shared helper with only the first link to it.
  const firstLinks = new Set(removeDuplicates(invocations, (link) => link.target));
  const drawnLinks = invocations.filter((link) => isShown("utilities") || !isUtilityLink(link) || firstLinks.has(link));
  const callees = new Set(invocations.filter((link) => link.kind === "call").map((link) => link.target.index));
  const { content, selection } = renderNeighborhood(
    node,
    [...getIncoming(node), ...drawnLinks],
    `Pipelines of ${name}`,
  );
  return {
    title: name,
    tab: "schedules",
    toolbar: [
      createTitleBar([createAnchor(route.buildUrl("schedules"), "Schedules")], name),
      createFilterBar({ controlLinks: true, utilities: true }),
    ],
    content,
    panel: selection ?? [
      createHeading("Trigger", name, state && createBadge(state)),
      createProperties([
        ["Type", type],
        ["Schedule", schedule],
      ]),
      createLinkSection("Fired by", getIncoming(node)),
      createSection("Starts", pipelines, createPipelineAnchor),
      createSection("Called from there", [...callees], createPipelineAnchor),
    ],
  };
}
