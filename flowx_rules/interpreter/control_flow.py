"""Evaluates the expressions of control activities: conditions, loop items, assignments and filters."""

from flowx_rules.common.json_access import get_object, get_objects
from flowx_rules.interpreter.context import ActivityContext
from flowx_rules.languages.pipeline_expressions import evaluate_json
from flowx_rules.languages.pipeline_expressions.values import (
    PartialList,
    PartialRecord,
    Value,
    convert_to_boolean,
    convert_to_items,
    convert_to_text,
    is_known,
)
from flowx_rules.model import Activity, Branch

RETURN_VALUE = "pipelinereturnvalue"
SETTER_TYPES = ("SetVariable", "AppendVariable")
# The properties that this module evaluates, except for the value of a setter.
CONTROL_PROPERTIES = ("items", "expression", "on", "condition")

# Stands for a branch that is absent from the JSON.
_EMPTY_BRANCH = Branch("body", ())


def get_assigned_variable(activity: Activity) -> str | None:
    if activity.type not in SETTER_TYPES:
        return None
    return str(activity.type_properties.get("variableName")).casefold()


def evaluate_assigned_value(context: ActivityContext) -> Value:
    json = context.activity.type_properties.get("value")
    if get_assigned_variable(context.activity) != RETURN_VALUE:
        return evaluate_json(json, context.scope)
    return {
        str(entry.get("key")): evaluate_json(get_object(entry, "value").get("content"), context.scope)
        for entry in get_objects(json)
    }


def evaluate_items(context: ActivityContext) -> list[Value]:
    return convert_to_items(evaluate_json(context.activity.type_properties.get("items"), context.scope))


def select_feasible_branches(context: ActivityContext) -> list[Branch]:
    if context.activity.type == "IfCondition":
        return _select_if_branches(context)
    if context.activity.type == "Switch":
        return _select_switch_branches(context)
    return list(context.activity.branches)


def _select_if_branches(context: ActivityContext) -> list[Branch]:
    activity = context.activity
    condition = convert_to_boolean(evaluate_json(activity.type_properties.get("expression"), context.scope))
    if condition is None:
        return _get_branches(activity, "true") + _get_branches(activity, "false")
    return _get_branches(activity, "true" if condition else "false")


def _select_switch_branches(context: ActivityContext) -> list[Branch]:
    activity = context.activity
    expression = activity.type_properties.get("on")
    selector = convert_to_text(evaluate_json(expression, context.scope))
    cases, default = _get_branches(activity, "case"), _get_branches(activity, "default")
    if expression is None or not is_known(selector):
        return cases + default
    if exact_matches := [case for case in cases if case.value == selector]:
        return exact_matches
    # It is not documented whether the comparison ignores letter case, so both outcomes are feasible.
    return [case for case in cases if (case.value or "").casefold() == selector.casefold()] + default


def _get_branches(activity: Activity, kind: str) -> list[Branch]:
    return [branch for branch in activity.branches if branch.kind == kind] or [_EMPTY_BRANCH]


def has_unconditional_failure(branch: Branch) -> bool:
    """Return whether `branch` has a Fail activity that runs whenever the activities before it succeed."""
    return any(
        activity.type == "Fail"
        and activity.active
        and all("Succeeded" in dependency.conditions for dependency in activity.depends_on)
        for activity in branch.activities
    )


def evaluate_filter(context: ActivityContext) -> Value:
    """Return the output of a Filter activity. An item whose condition is unknown is kept."""
    items, condition = evaluate_items(context), context.activity.type_properties.get("condition")
    outcomes = [
        convert_to_boolean(evaluate_json(condition, context.scope.bind_context("item", item))) for item in items
    ]
    kept_items = [item for item, outcome in zip(items, outcomes, strict=True) if outcome is not False]
    if isinstance(items, PartialList) or None in outcomes:
        return PartialRecord(context.scope.path.label, {"Value": PartialList(kept_items)})
    return {"Value": kept_items, "ItemsCount": len(items), "FilteredItemsCount": len(kept_items)}
