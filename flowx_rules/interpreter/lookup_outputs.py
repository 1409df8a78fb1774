"""Builds the output of a Lookup from known rows."""

import json
import re
from collections.abc import Mapping, Sequence

from flowx_rules import limits
from flowx_rules.common.redaction import is_probable_credential
from flowx_rules.interpreter.context import ActivityContext
from flowx_rules.interpreter.endpoints import Endpoint
from flowx_rules.languages.pipeline_expressions import GuardedValue
from flowx_rules.languages.pipeline_expressions.values import SuppliedRow, Value, compute_fingerprint
from flowx_rules.model import Activity
from flowx_rules.symbolic.date_detection import replace_dates
from flowx_rules.symbolic.dotnet_dates import parse_date
from flowx_rules.symbolic.secrets import protect_named_value, protect_value
lazy from flowx_rules.interpreter.seed_lookup import get_seed_rows

# A string literal in SQL, or a string value in JSON.
_QUOTED_NAME = re.compile(r"""['"]([\w-]+)['"](?!:)""")


def build_lookup_output(rows: Sequence[Value]) -> dict[str, Value]:
    output: dict[str, Value] = {"value": rows, "count": len(rows)}
    if rows:
        output["firstRow"] = rows[0]
    return output


def protect_rows(lookup: Activity, rows: Sequence[Value]) -> list[Value]:
    """Return `rows` with each credential replaced by a slot.

    A Lookup such as `SELECT PropertyValue ... WHERE PropertyName = 'ApiKey'` names a credential only in its source.
    """
    protected_rows = [protect_value("", row) for row in rows]
    names = _QUOTED_NAME.findall(json.dumps(lookup.type_properties.get("source")))
    name = next((name for name in names if is_probable_credential(name, "")), None)
    if name is None:
        return protected_rows
    return [_protect_value_columns(name, row) if isinstance(row, dict) else row for row in protected_rows]


def _protect_value_columns(name: str, row: dict[str, Value]) -> dict[str, Value]:
    return {
        column: protect_named_value(name, cell) if column.lower().endswith("value") else cell
        for column, cell in row.items()
    }


def find_lookup_output(context: ActivityContext, endpoint: Endpoint | None) -> Value:
    """Return the Lookup's output from `--rows`, a recorded run or seed data, in that order, or None."""
    if context.activity in context.factory_context.external_inputs.rows:
        return _get_supplied_output(context)
    if context.invocation.is_observed:
        return context.invocation.lookup_outputs.get(context.activity.name.casefold())
    return _find_seeded_output(context, endpoint)


def _get_supplied_output(context: ActivityContext) -> Value:
    factory_context, key = context.factory_context, (SuppliedRow, context.activity)
    if key not in factory_context.cache:
        lookup_name = "/".join(context.activity_key)
        rows = protect_rows(context.activity, factory_context.external_inputs.rows[context.activity])
        factory_context.cache[key] = build_lookup_output([SuppliedRow(lookup_name, row) for row in rows])
    return factory_context.cache[key]


def _find_seeded_output(context: ActivityContext, endpoint: Endpoint | None) -> Value:
    factory_context = context.factory_context
    if not factory_context.external_inputs.repository.files:
        return None
    row_counts = factory_context.trace.inferred_outputs
    if not factory_context.with_seeds and context.activity_key in row_counts:
        return None
    seed_rows = get_seed_rows(context, endpoint)
    # Seed data can be incomplete, so an empty result is no evidence that the Lookup returns nothing.
    if not seed_rows:
        return None
    row_counts[context.activity_key] = max(len(seed_rows), row_counts.get(context.activity_key, 0))
    if not factory_context.with_seeds:
        return None
    rows = [_widen_timestamps(row, context.scope.path.label) for row in protect_rows(context.activity, seed_rows)]
    # The first row of a file is defined.
    is_file = endpoint is not None and endpoint.is_file_based
    if is_file or len(rows) == 1 or context.activity.type_properties.get("firstRowOnly") is False:
        return build_lookup_output(rows)
    return _choose_first_row(context, rows)


def _widen_timestamps(row: Value, label: str) -> Value:
    """A timestamp in a control table is usually a watermark, and the seed has only its initial value."""
    if not isinstance(row, Mapping):
        return row
    return {
        column: replace_dates(cell, f"{label}.{column}") if _is_timestamp(cell) else cell
        for column, cell in row.items()
    }


def _is_timestamp(cell: Value) -> bool:
    if not isinstance(cell, str) or not cell[:4].isdecimal() or cell[4:5] != "-":
        return False
    try:
        parse_date(cell)
    except ValueError:
        return False
    return True


def _choose_first_row(context: ActivityContext, rows: Sequence[Value]) -> Value:
    """A filter that could not be evaluated keeps its rows, so each of `rows` can be the first."""
    if len(rows) > limits.ALTERNATIVES:
        return None
    condition = context.activity, compute_fingerprint(rows)
    alternatives = [GuardedValue(row, {condition: 1 << index}) for index, row in enumerate(rows)]
    row = context.scope.path.choose_value(alternatives, None)
    return None if row is None else build_lookup_output([row])
