"""The summary that `derive` prints on a terminal."""

import os
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from shlex import quote

from flowx_rules.analysis import Analysis
from flowx_rules.common.formatting import (
    align_columns,
    escape_line,
    format_count,
    format_remainder,
    truncate_list,
    truncate_text,
)
from flowx_rules.explanations.messages import BLIND_SPOT_CAUSES
from flowx_rules.inventory import Inventory
from flowx_rules.inventory.types import AssumptionEntry, BlindSpot, CodeEntry

_MAX_LISTED_ROWS = 5
_MAX_DETAIL_WIDTH = 64
_CODE_NOUNS = frozendict(spark="Spark job")
_SQL_KINDS = frozenset({"procedure", "function", "view", "synonym", "trigger", "external_table", "data_source"})
# The kinds of code that a repository can supply.
_DISCOVERABLE_KINDS = frozenset({"notebook", "spark", "procedure"})

type _TextRow = tuple[str, str, str]


def format_summary(analysis: Analysis, inventory: Inventory, export_argument: str) -> Iterator[str]:
    """`export_argument` is the export's path as the user typed it, for the suggested commands."""
    summary, lineage = inventory["summary"], inventory["lineage"]
    yield from _format_heading(analysis, inventory)
    yield ""
    yield from align_columns(_iter_edge_counts(analysis, inventory), right=[1])
    if boundary_rows := analysis.database.rows("crosses_selection_boundary"):
        excluded_count = format_count(len({excluded for _, excluded in boundary_rows}), "pipeline")
        yield f"Not shown: links to {excluded_count} outside this part."
    if skipped_files := {skipped["file"] for skipped in lineage["skipped_files"]}:
        yield f"Skipped as invalid: {format_count(len(skipped_files), 'file')}."
    if code_lines := _list_code_lines(analysis, lineage["code"]):
        yield from _format_section("Code found in the repository:", code_lines)
    if lineage["assumptions"]:
        heading = "Assumptions, by number of activities (lineage.assumptions has each one):"
        yield from _format_section(heading, align_columns(_list_assumption_rows(lineage["assumptions"]), right=[0]))
    heading = f"Lineage coverage: {summary['lineage_coverage_pct']}% of the activities that touch data are fully known."
    if not analysis.database.rows("touches_data"):
        heading = "No activity touches data."
    yield from _format_section(heading, align_columns(_list_blind_spot_rows(lineage["blind_spots"]), right=[0]))
    yield from _format_section("Try next:", _iter_next_steps(analysis, inventory, quote(export_argument)))


def _format_section(heading: str, lines: Iterable[str]) -> list[str]:
    return ["", heading, *(f"  {line}" for line in lines)]


def _format_heading(analysis: Analysis, inventory: Inventory) -> Iterator[str]:
    summary, factories = inventory["summary"], analysis.export.factories
    counts = [
        format_count(summary["pipeline_count"], "pipeline"),
        format_count(summary["activity_count"], "activity"),
        format_count(len(inventory["lineage"]["assets"]), "asset"),
    ]
    if len(factories) > 1:
        counts.insert(0, format_count(len(factories), "factory"))
    yield f"{', '.join(counts)}  (engine: {analysis.database.engine_used})"
    if len(factories) > 1:
        largest_first = sorted(factories, key=lambda factory: -len(factory.pipelines))
        rows = [
            (factory.name, format_count(len(factory.pipelines), "pipeline"), factory.origin)
            for factory in largest_first
        ]
        yield from (f"  {line}" for line in truncate_list(list(align_columns(rows, right=[1])), 2 * _MAX_LISTED_ROWS))


def _iter_edge_counts(analysis: Analysis, inventory: Inventory) -> Iterator[_TextRow]:
    lineage = inventory["lineage"]
    unresolved_count = sum(not edge["resolved"] for edge in lineage["control_edges"])
    yield _build_count_row("Calls", len(lineage["control_edges"]), unresolved_count, "to pipelines not in the export")
    fired_count = len({edge["trigger"] for edge in lineage["event_edges"]})
    yield _build_count_row(
        "Trigger starts", len(lineage["trigger_edges"]), fired_count, "fired by the factory's writes"
    )

    business_edges = [edge for edge in lineage["data_edges"] if not edge["operational"]]
    hidden_count = len(analysis.database.rows("hidden_edge"))
    yield _build_count_row("Hand-offs", len(business_edges), hidden_count, "more with --min-confidence possible")
    ranks = {kind: rank for kind, rank, _ in analysis.database.rows("kind")}
    kind_counts = Counter((edge["match_kind"], edge["confidence"]) for edge in business_edges)
    for kind, confidence in sorted(kind_counts, key=lambda key: (ranks[key[0]], key)):
        yield f"  {kind}", f"{kind_counts[kind, confidence]:,}", confidence
    if operational_count := len(lineage["data_edges"]) - len(business_edges):
        asset_count = sum(asset["operational"] for asset in lineage["assets"])
        note = f"more hand-offs, through {format_count(asset_count, 'log or control table')}"
        yield "Operational", f"{operational_count:,}", note


def _build_count_row(label: str, count: int, note_count: int, note: str) -> _TextRow:
    return label, f"{count:,}", f"{note_count:,} {note}" if note_count else ""


def _list_code_lines(analysis: Analysis, code: list[CodeEntry]) -> list[str]:
    """Return a line for the SQL of each store and one for all other code, with the directory that holds the files."""
    definitions = sorted({(entry["kind"], entry["name"], entry["file"]) for entry in code if entry["file"]})
    stores = _describe_file_stores(analysis) if definitions else {}
    groups: defaultdict[str, set[tuple[str, str, str]]] = defaultdict(set)
    for kind, name, file in definitions:
        if kind in _SQL_KINDS:
            groups[stores.get(file, "")].add((kind, name, file))
        else:
            groups[""].add((kind, "", file))  # Activities may call one notebook by several names.
    lines = []
    for store, group in sorted(groups.items(), key=lambda item: (-len(item[1]), item[0])):
        kind_counts = Counter(sorted(kind for kind, _, _ in group)).most_common()
        counts = (format_count(count, _CODE_NOUNS.get(kind, kind.replace("_", " "))) for kind, count in kind_counts)
        line = f"{', '.join(counts)} in {posixpath.commonpath([file for _, _, file in group]) or '.'}"
        lines.append(escape_line(f"{line}, attached to {store}" if store else line))
    return truncate_list(lines, _MAX_LISTED_ROWS)


def _describe_file_stores(analysis: Analysis) -> dict[str, str]:
    """Return, for each SQL file, the first store that it is attached to and the number of other stores."""
    stores: defaultdict[str, list[str]] = defaultdict(list)
    for file, store in sorted(analysis.database.get_text_rows("code_file_store")):
        stores[file].append(store)
    return {
        file: f"{first} {format_remainder(len(others))}" if others else first
        for file, (first, *others) in stores.items()
    }


def _list_assumption_rows(assumptions: list[AssumptionEntry]) -> list[_TextRow]:
    return _list_group_rows((entry["kind"].replace("_", " "), entry) for entry in assumptions)


def _list_blind_spot_rows(blind_spots: list[BlindSpot]) -> list[_TextRow]:
    return _list_group_rows((BLIND_SPOT_CAUSES.get(entry["reason"], entry["reason"]), entry) for entry in blind_spots)


def _list_group_rows(labelled_entries: Iterable[tuple[str, AssumptionEntry | BlindSpot]]) -> list[_TextRow]:
    """Return the number of activities, the label and the most common detail of each of the largest groups."""
    activities = defaultdict(set)
    details: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for label, entry in labelled_entries:
        activities[label].add((entry["pipeline"], entry["activity"]))
        details[label][entry["detail"]] += 1
    labels = sorted(activities, key=lambda label: (-len(activities[label]), label))
    rows = [
        (f"{len(activities[label]):,}", label, _format_most_common_detail(details[label]))
        for label in labels[:_MAX_LISTED_ROWS]
    ]
    if other_activities := {*activities[label] for label in labels[_MAX_LISTED_ROWS:]}:
        rows.append((f"{len(other_activities):,}", "of other causes", ""))
    return rows


def _format_most_common_detail(details: Counter[str]) -> str:
    detail = truncate_text(details.most_common(1)[0][0], _MAX_DETAIL_WIDTH)
    return f"{detail} {format_remainder(len(details) - 1)}" if len(details) > 1 else detail


def _iter_next_steps(analysis: Analysis, inventory: Inventory, export_argument: str) -> Iterator[str]:
    options = analysis.options
    if len(analysis.export.factories) > 1 and not options.factory:
        largest = max(analysis.export.factories, key=lambda factory: len(factory.pipelines))
        yield f"--factory {quote(largest.name)}  to analyze one factory"
    yield from _iter_code_suggestions(analysis, inventory)
    goal = 'needs_rows(Pipeline, Activity, _Caller, _Lookup), Name = concat(_Caller, "/", _Lookup)'
    if lookup := _find_most_needed_input(analysis, goal, options.rows):
        name, activity_count = lookup
        yield f"--rows {quote(f'{name}=rows.csv')}  to resolve {activity_count} from that Lookup's rows"
    goal = 'unknown_procedure(Pipeline, Activity, Name, _), Name != "", !has_declared_access(Pipeline, Activity)'
    if service := _find_most_needed_input(analysis, goal, options.sql):
        name, activity_count = service
        yield f"--sql {quote(f'{name}=sql-directory')}  to follow the procedures of {activity_count}"
    if edges := inventory["lineage"]["data_edges"]:
        edge = min(
            edges, key=lambda edge: (edge["operational"], edge["producer_pipeline"] == edge["consumer_pipeline"])
        )
        yield f"flowx-rules why {export_argument} {quote(edge['producer_pipeline'])} {quote(edge['consumer_pipeline'])}"
    yield f"flowx-rules query {export_argument} 'blind_spot(Pipeline, Activity, Reason, Detail)'"


def _iter_code_suggestions(analysis: Analysis, inventory: Inventory) -> Iterator[str]:
    lineage, options = inventory["lineage"], analysis.options
    unresolved_activities = {(spot["pipeline"], spot["activity"]) for spot in lineage["blind_spots"]}
    missing_code = [
        entry
        for entry in lineage["code"]
        if not entry["file"]
        and entry["kind"] in _DISCOVERABLE_KINDS
        and (entry["pipeline"], entry["activity"]) in unresolved_activities
    ]
    if options.no_code or not missing_code:
        return
    if analysis.export.work_tree:
        root = quote(os.path.relpath(analysis.export.work_tree))
        yield f"flowx-rules derive {root}  to find code in the whole repository"
    notebooks = [entry for entry in missing_code if entry["kind"] != "procedure"]
    missing_names = {entry["name"] for entry in notebooks if not _is_run_time_name(entry["name"])}
    if missing_names and not options.code and not analysis.export.work_tree:
        yield f"--code PATH  to follow {format_count(len(missing_names), 'notebook')} that this directory lacks"
    lookup_driven_activities = {row[:2] for row in analysis.database.rows("needs_rows")}
    run_time_activities = {
        (entry["pipeline"], entry["activity"]) for entry in notebooks if _is_run_time_name(entry["name"])
    }
    if (count := len(run_time_activities - lookup_driven_activities)) and not options.runs:
        yield f"--runs PATH  to resolve {format_count(count, 'activity')} whose notebook is chosen at run time"


def _is_run_time_name(name: str) -> bool:
    """Return whether the last segment of the code path `name` has a slot, so that no file can match it."""
    return "<P>" in name.rpartition("/")[2]


def _find_most_needed_input(analysis: Analysis, goal: str, given_names: Iterable[str]) -> tuple[str, str] | None:
    """Return the `Name` of `goal` with the most activities, and their formatted count. `given_names` are skipped."""
    # An option may omit the factory, or the factory and the pipeline, from a name.
    given_suffixes = tuple(f"/{name.casefold()}" for name in given_names)
    names = [str(row["Name"]) for row in analysis.query(f"{goal}, shown_pipeline(Pipeline)")]
    counts = Counter(sorted(name for name in names if not f"/{name.casefold()}".endswith(given_suffixes)))
    if not counts:
        return None
    name, count = counts.most_common(1)[0]
    return name, format_count(count, "activity")
