"""Turns the recorded runs of a pipeline into invocations.

Dates and per-run ids become slots, so runs that differ only in those are one invocation, and a daily load is one
location rather than one for each day.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from flowx_rules.common.json_access import Json, get_object, get_objects
from flowx_rules.interpreter.lookup_outputs import build_lookup_output, protect_rows
from flowx_rules.interpreter.parameters import cast_to_declared_type
from flowx_rules.interpreter.records import Invocation
from flowx_rules.interpreter.slicing import ProgramSlice
from flowx_rules.languages.pipeline_expressions.values import Value, compute_fingerprint
from flowx_rules.loaders.run_history.history import RecordedRun
from flowx_rules.model import Activity, Pipeline
from flowx_rules.symbolic.date_detection import replace_dates
from flowx_rules.symbolic.secrets import protect_value
from flowx_rules.symbolic.slots import SlotKind, make_slot

# A GUID, or a number that is a whole value or path segment.
_IDENTIFIER = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|(?<![^/])\d+(?![^/])", re.IGNORECASE)
# With fewer runs, an identifier that occurs once cannot be distinguished from a constant.
_MIN_RUNS_FOR_IDENTIFIERS = 3
# The service records this in place of a secure value.
_MASKED_VALUE = re.compile(r"\*{3,}")

# The sliced parameters of one run, and the rows of its sliced Lookups, each by case-folded name.
type _RunValues = tuple[dict[str, Value], dict[str, list[Value]]]


def iter_observed_invocations(
    pipeline: Pipeline, runs: Sequence[RecordedRun], program_slice: ProgramSlice
) -> Iterator[Invocation]:
    """Yield an invocation for each of `runs` that has a value in the slice that no earlier run has."""
    lookups = [
        activity
        for activity in pipeline.iter_activities()
        if activity.type == "Lookup" and activity in program_slice.outputs
    ]
    parameters = sorted(program_slice.parameters[pipeline])
    all_values = [
        (_read_arguments(pipeline, parameters, run), _read_lookup_rows(lookups, program_slice.member_names, run))
        for run in runs
    ]
    generalizer = _Generalizer(pipeline.name, all_values)
    seen_rows: dict[str, set[str]] = {}
    for raw_arguments, raw_rows in all_values:
        arguments, rows = generalizer.generalize_value(raw_arguments), generalizer.generalize_value(raw_rows)
        if rows and not _drop_seen_rows(arguments, rows, seen_rows):
            continue
        if arguments or rows:
            outputs = {name: build_lookup_output(lookup_rows) for name, lookup_rows in rows.items()}
            yield Invocation(pipeline, arguments, is_observed=True, lookup_outputs=outputs)


def _read_arguments(pipeline: Pipeline, names: Sequence[str], run: RecordedRun) -> dict[str, Value]:
    """The record can be partial, so a missing parameter is unknown and does not take its default."""
    recorded = {name.casefold(): text for name, text in run.parameters.items()}
    arguments = {}
    for name in names:
        declaration = pipeline.parameters[name]
        if name in recorded and declaration.type != "securestring" and not _MASKED_VALUE.fullmatch(recorded[name]):
            arguments[name] = protect_value(declaration.name, cast_to_declared_type(recorded[name], declaration))
    return arguments


def _read_lookup_rows(
    lookups: Sequence[Activity], columns: set[str] | None, run: RecordedRun
) -> dict[str, list[Value]]:
    """Return the rows of each Lookup. Only `columns` are kept, so that other columns make no run distinct."""
    rows_by_lookup = {}
    for lookup in lookups:
        name = lookup.name.casefold()
        outputs = run.lookup_outputs.get(name, ())
        # A Lookup in a loop has several outputs, and no recorded field says which iteration each belongs to.
        if len(outputs) == 1 and (rows := _get_rows(outputs[0])):
            rows_by_lookup[name] = [_select_columns(row, columns) for row in protect_rows(lookup, rows)]
    return rows_by_lookup


def _select_columns(row: dict[str, Value], columns: set[str] | None) -> dict[str, Value]:
    if columns is None:
        return row
    return {column: cell for column, cell in row.items() if column.casefold() in columns}


def _get_rows(output: Json) -> list[Mapping[str, Json]]:
    if first_row := get_object(output, "firstRow"):
        return [first_row]
    return get_objects(get_object(output).get("value"))


def _drop_seen_rows(arguments: Mapping[str, Value], rows: dict[str, list[Value]], seen: dict[str, set[str]]) -> bool:
    """Remove the rows of the largest Lookup that an otherwise equal run had. Return whether any row remains."""
    largest = max(rows, key=lambda name: len(rows[name]))
    other_rows = {name: lookup_rows for name, lookup_rows in rows.items() if name != largest}
    seen_fingerprints = seen.setdefault(compute_fingerprint([arguments, other_rows, largest]), set())
    rows_by_fingerprint = {compute_fingerprint(row): row for row in rows[largest]}
    rows[largest] = [row for fingerprint, row in rows_by_fingerprint.items() if fingerprint not in seen_fingerprints]
    seen_fingerprints.update(rows_by_fingerprint)
    return bool(rows[largest])


class _Generalizer:
    """Replaces dates, and the identifiers that occur in only one run, with slots."""

    def __init__(self, pipeline_name: str, runs: Sequence[_RunValues]) -> None:
        self._origin = f"{pipeline_name} recorded run"
        self._results: dict[tuple[str, str], str] = {}
        self._run_counts: Counter[str] = Counter()
        if len(runs) >= _MIN_RUNS_FOR_IDENTIFIERS:
            for run in runs:
                self._run_counts.update({*_IDENTIFIER.findall(text) for text in _iter_scalars(run)})

    def generalize_value(self, value: Value, name: str = "") -> Value:
        if isinstance(value, dict):
            return {key: self.generalize_value(member, key) for key, member in value.items()}
        if isinstance(value, list):
            return [self.generalize_value(item, name) for item in value]
        if isinstance(value, bool) or not isinstance(value, (str, int)):
            return value
        origin = f"{self._origin}.{name.casefold()}"
        text = self._replace_identifiers(replace_dates(str(value), origin), origin)
        return value if text == str(value) else text

    def _replace_identifiers(self, text: str, origin: str) -> str:
        def replace_identifier(match: re.Match[str]) -> str:
            if self._run_counts[match[0]] != 1:
                return match[0]
            return make_slot(origin, SlotKind.VALUE if match[0].isdecimal() else SlotKind.UNIQUE)

        if (text, origin) not in self._results:
            self._results[text, origin] = _IDENTIFIER.sub(replace_identifier, text)
        return self._results[text, origin]


def _iter_scalars(value: Value) -> Iterator[str]:
    if isinstance(value, (dict, list, tuple)):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _iter_scalars(member)
    else:
        yield str(value)
