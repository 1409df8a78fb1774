"""Sums the effort terms of rules/analyzers/plan.dl, and validates the facts that users give to `plan`."""

from collections import defaultdict
from collections.abc import Set

from flowx_rules.analyzers.rows import get_first_column
from flowx_rules.datalog import Database, format_fact, sort_rows
from flowx_rules.errors import FlowxError


def read_integer_facts(database: Database, relation: str, minimum: int) -> dict[str, int]:
    """Return the two-column `relation` as a mapping. Raise FlowxError unless each name has one integer >= `minimum`."""
    values: dict[str, int] = {}
    for name, value in sort_rows(database.rows(relation)):
        fact = format_fact(relation, (name, value))
        if not isinstance(value, int) or value < minimum:
            raise FlowxError(f"{fact}: the second column must be an integer of at least {minimum}, without quotes")
        if str(name) in values:
            raise FlowxError(f"{fact} conflicts with {format_fact(relation, (name, values[str(name)]))}")
        values[str(name)] = value
    return values


def group_code_users(database: Database, pipelines: Set[str]) -> dict[tuple[str, str, str], list[str]]:
    """Map the kind, name and file of each piece of code to those of `pipelines` that run it."""
    users = defaultdict(set)
    for pipeline, kind, name, file in database.get_text_rows("pipeline_code"):
        if pipeline in pipelines:
            # Absolute and relative paths may name one notebook, so its file identifies the directory.
            short_name = name.rpartition("/")[2] if file else name
            users[kind, short_name, file].add(pipeline)
    return {code: sorted(names) for code, names in sorted(users.items())}


def compute_efforts(database: Database, planned: Set[str]) -> dict[str, int]:
    """Return the effort of each selected pipeline. The pipelines that run the same code share its weight."""
    read_integer_facts(database, "effort_weight", minimum=0)
    totals = dict.fromkeys(get_first_column(database, "shown_pipeline"), 0.0)
    for pipeline, _, _, points in database.rows("effort_term"):
        if pipeline in totals:
            totals[pipeline] += points

    weights: dict[str, int] = dict(database.rows("code_weight"))
    for (kind, _, _), pipelines in group_code_users(database, totals.keys()).items():
        # Retiring a pipeline saves none of the code that a planned pipeline also runs.
        payers = [pipeline for pipeline in pipelines if pipeline in planned] or pipelines
        for pipeline in payers:
            totals[pipeline] += weights.get(kind, 0) / len(payers)

    overrides = read_integer_facts(database, "pipeline_effort", minimum=0)
    return {pipeline: overrides.get(pipeline, round(total)) for pipeline, total in totals.items()}
