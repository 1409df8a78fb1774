"""Column lineage: all edges with their coverage, or the trees of one table or column."""

from flowx_rules.analysis import Analysis
from flowx_rules.analyzers.column_graph import ColumnGraph, ColumnNode
from flowx_rules.analyzers.column_types import (
    ColumnCoverage,
    ColumnEdge,
    ColumnGap,
    ColumnLineage,
    ColumnTrace,
    TransferPosition,
)
from flowx_rules.analyzers.rows import get_first_column
from flowx_rules.datalog import Database
from flowx_rules.errors import FlowxError, format_suggestion
from flowx_rules.symbolic.columns import WILDCARD

type _Asset = tuple[str, str]


def list_column_edges(analysis: Analysis) -> ColumnLineage:
    """Return every column edge and gap of the selected pipelines. `columns` prints this as JSON."""
    database = analysis.database
    database.derive_relations("shown_dependency", "sink_column", "asset_of")
    assets = _get_assets(database)
    positions = _get_positions(database)
    edges = [
        ColumnEdge(
            source=assets[source][1],
            source_store=assets[source][0],
            source_location=source,
            source_column=source_column,
            sink=assets[sink][1],
            sink_store=assets[sink][0],
            sink_location=sink,
            sink_column=sink_column or None,
            dependency="value" if sink_column else "indirect",
            transformation=transformation,
            expression=expression,
            **positions[transfer],
        )
        for transfer, source, source_column, sink, sink_column, transformation, expression in database.get_text_rows(
            "shown_dependency"
        )
    ]
    unique_edges = {_get_sort_key(edge): edge for edge in edges}
    gaps = _list_gaps(database, assets)
    return ColumnLineage(
        edges=[unique_edges[key] for key in sorted(unique_edges)], gaps=gaps, coverage=_compute_coverage(database)
    )


def trace_columns(analysis: Analysis, target: str, depth: int | None = None, indirect: bool = True) -> ColumnTrace:
    """Return the upstream and downstream trees of `target`, which is `TABLE` or `TABLE.COLUMN`.

    A table can also be a path. `depth` limits the number of steps, and `indirect` also follows keys.
    Raises FlowxError if the export has no such table or column.
    """
    database = analysis.database
    assets = _get_assets(database)
    table_assets, column = _split_target(database, target)
    if not table_assets:
        keys = {key for _, key in assets.values()}
        suggestion = format_suggestion(target, keys) or format_suggestion(target.rpartition(".")[0], keys)
        raise FlowxError(f"the export has no table, path or column `{target}`{suggestion}")
    graph = ColumnGraph(database, assets, _get_positions(database))
    subjects = graph.find_nodes(table_assets, column)
    is_assumed = False
    if not subjects and column and graph.find_nodes(table_assets, WILDCARD):
        # Only a wildcard can carry the column, so the rules are asked to follow it.
        hints = [("target", location, column) for location, asset in assets.items() if asset in table_assets]
        database = database.with_program(analysis.program, {"tracked_column": lambda: hints})
        graph = ColumnGraph(database, assets, graph.positions)
        subjects = graph.find_nodes(table_assets, column)
        is_assumed = True
    if not subjects and column:
        suggestion = format_suggestion(column, [graph.get_name(node) for node in graph.find_nodes(table_assets, "")])
        raise FlowxError(f"`{min(table_assets)[1]}` has no known column `{column}`{suggestion}")
    upstream = graph.build_tree(subjects, "upstream", depth, indirect)
    downstream = graph.build_tree(subjects, "downstream", depth, indirect)
    visited = graph.add_generic_nodes(upstream.nodes) | downstream.nodes
    visited_assets = {(node.store, node.asset) for node in visited}
    return ColumnTrace(
        subjects=[graph.describe_node(node) for node in subjects],
        is_assumed=is_assumed,
        upstream=upstream.steps,
        downstream=downstream.steps,
        readers=graph.list_readers(downstream.nodes),
        cut_by_depth=[tree.direction for tree in (upstream, downstream) if tree.is_cut],
        gaps=[
            gap
            for gap in _list_gaps(database, assets)
            if ColumnNode(gap["sink_store"], gap["sink"], gap["sink_column"].lower()) in visited
            or (gap["sink_column"] == WILDCARD and (gap["sink_store"], gap["sink"]) in visited_assets)
        ],
    )


def is_column_target(analysis: Analysis, target: str) -> bool:
    """Return whether `target` has the form `TABLE.COLUMN` for a table of the export. No column is analyzed."""
    table_assets, column = _split_target(analysis.database, target)
    return bool(table_assets and column)


def _split_target(database: Database, target: str) -> tuple[set[_Asset], str]:
    """Return the assets that the longest prefix of `target` names, and the column that follows it."""
    names = [((store, key), name.strip("/")) for store, key, name in database.get_text_rows("asset_name")]
    parts = target.strip().removeprefix("column:").replace("\\", "/").split(".")
    for length in range(len(parts), 0, -1):
        table = ".".join(part.strip("[]") for part in parts[:length]).lower().strip("/")
        matches = {asset for asset, name in names if name == table}
        matches = matches or {asset for asset, name in names if name.endswith((f".{table}", f"/{table}"))}
        if table and matches:
            return matches, ".".join(part.strip("[]") for part in parts[length:])
    return set(), ""


def _get_assets(database: Database) -> dict[str, _Asset]:
    """Return the store and key of each location."""
    return {location: (store, key) for location, store, key in database.get_text_rows("asset_of")}


def _get_positions(database: Database) -> dict[str, TransferPosition]:
    activities = {transfer: names for transfer, *names, _ in database.get_text_rows("column_transfer")}
    return {
        transfer: TransferPosition(
            pipeline=activities[transfer][0],
            activity=activities[transfer][1],
            file=file,
            cell=int(cell) or None,
            line=int(line) or None,
        )
        for transfer, file, cell, line in database.get_text_rows("column_transfer_position")
    }


def _get_sort_key(edge: ColumnEdge) -> tuple[str | int, ...]:
    return (
        *(edge["pipeline"], edge["activity"], edge["sink_location"], edge["dependency"] != "value"),
        *(edge["sink_column"] or "", edge["source_location"], edge["source_column"], edge["transformation"]),
        *(edge["file"], edge["cell"] or 0, edge["line"] or 0, edge["expression"]),
    )


def _list_gaps(database: Database, assets: dict[str, _Asset]) -> list[ColumnGap]:
    excluded_pipelines = get_first_column(database, "left_out")
    return [
        ColumnGap(
            pipeline=pipeline,
            activity=activity,
            sink=assets[sink][1],
            sink_store=assets[sink][0],
            sink_column=column,
            reason=reason,
        )
        for pipeline, activity, sink, column, reason in database.get_text_rows("column_gap")
        if pipeline not in excluded_pipelines
    ]


def _compute_coverage(database: Database) -> ColumnCoverage:
    excluded_pipelines = get_first_column(database, "left_out")
    targets = {row for row in database.rows("sink_column") if row[0] not in excluded_pipelines}
    with_gap = {
        (pipeline, activity, sink, column) for pipeline, activity, sink, column, _ in database.rows("column_gap")
    }
    explained = [column for *_, column in targets - with_gap if column != WILDCARD]
    return ColumnCoverage(
        target_columns=len(targets),
        explained=len(explained),
        passed_through=len(targets - with_gap) - len(explained),
        with_gaps=len(targets & with_gap),
        explained_share=round(len(explained) / len(targets), 4) if targets else None,
    )
