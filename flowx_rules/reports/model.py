"""The content that the HTML report, the workbook and the CSV reports share. Each part is computed on first use."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from flowx_rules.analysis import Analysis
from flowx_rules.common.json_access import Json
from flowx_rules.inventory import Inventory
from flowx_rules.reports.tables.table import group_values
lazy from flowx_rules.analyzers.column_types import ColumnLineage
lazy from flowx_rules.analyzers.columns import list_column_edges
lazy from flowx_rules.analyzers.lint import Finding, findings
lazy from flowx_rules.analyzers.plan.builder import build_plan
lazy from flowx_rules.analyzers.plan.types import MigrationPlan
lazy from flowx_rules.insights.clones import find_clones

type ActivityKey = tuple[str, str]  # The pipeline's qualified name and the activity's name.


class AssetKey(NamedTuple):
    store: str
    key: str


class AssetAccess(NamedTuple):
    activity: ActivityKey
    asset: AssetKey
    kind: str  # "read", "write", "metadata", "delete" or "clear".


class AssetMatch(NamedTuple):
    """The activity's read of `read`, such as a wildcard, matches another asset, `written`."""

    activity: ActivityKey
    read: AssetKey
    written: AssetKey
    match_kind: str


class AssetTransfer(NamedTuple):
    activity: ActivityKey
    source: AssetKey
    sink: AssetKey
    position: str


class Handoff(NamedTuple):
    producer: ActivityKey
    consumer: ActivityKey
    asset: AssetKey
    match_kind: str
    access: str


class AssetColumnEdge(NamedTuple):
    activity: ActivityKey
    source: AssetKey
    source_column: str
    sink: AssetKey
    sink_column: str  # Empty for a join, filter, group or sort key, which affects every column.
    transformation: str
    expression: str
    position: str


class RunStatistics(NamedTuple):
    run_count: int
    failure_count: int
    last_run: str
    median_seconds: int
    rows_copied: int | None = None


class ReportModel:
    def __init__(self, analysis: Analysis, insights: Json = None, wave_count: int | None = None) -> None:
        """`insights` is an inventory's `insights` block, and `wave_count` is that of `build_plan`."""
        self.analysis = analysis
        self.insights = insights
        self._wave_count = wave_count
        self.inventory: Inventory = analysis.inventory()
        self.get_rows = analysis.database.get_text_rows

    @cached_property
    def assets_by_location(self) -> dict[str, AssetKey]:
        return {location: AssetKey(store, key) for location, store, key in self.get_rows("asset_of")}

    @cached_property
    def asset_shapes(self) -> dict[AssetKey, str]:
        """The shape of each asset: "table", "file", "folder", "wildcard" or "url"."""
        shapes: dict[AssetKey, str] = {}
        for location, _, shape in self.get_rows("location"):
            # A table that is also accessed as its directory is a table.
            if (asset := self.assets_by_location.get(location)) and shapes.get(asset) != "table":
                shapes[asset] = shape
        return shapes

    @cached_property
    def linked_services_by_store(self) -> dict[str, list[str]]:
        return group_values((store, service) for service, store, _ in self.get_rows("service_store"))

    @cached_property
    def operational_assets(self) -> set[AssetKey]:
        return {AssetKey(store, key) for store, key in self.get_rows("operational_asset")}

    @cached_property
    def activity_types(self) -> dict[ActivityKey, str]:
        return {
            (pipeline["name"], activity["name"]): activity["type"]
            for pipeline in self.inventory["pipelines"]
            for activity in pipeline["activities"]
        }

    @cached_property
    def findings(self) -> list[Finding]:
        return findings(self.analysis)

    @cached_property
    def clone_groups(self) -> list[Json]:
        return find_clones(self.analysis)

    @cached_property
    def plan(self) -> MigrationPlan:
        return build_plan(self.analysis, self._wave_count)

    @cached_property
    def column_lineage(self) -> ColumnLineage:
        return list_column_edges(self.analysis)

    @cached_property
    def column_edges(self) -> list[AssetColumnEdge]:
        return [
            AssetColumnEdge(
                activity=(edge["pipeline"], edge["activity"]),
                source=AssetKey(edge["source_store"], edge["source"]),
                source_column=edge["source_column"],
                sink=AssetKey(edge["sink_store"], edge["sink"]),
                sink_column=edge["sink_column"] or "",
                transformation=edge["transformation"],
                expression=edge["expression"],
                position=_format_position(edge["file"], edge["cell"], edge["line"]),
            )
            for edge in self.column_lineage["edges"]
        ]

    @cached_property
    def handoffs(self) -> list[Handoff]:
        """The inventory's data edges, each with the asset that is written: a user's rule may give any match key."""
        handoffs = []
        for row in self.get_rows("inventory_edge"):
            producer, writer, consumer, reader, store, key, match_kind, _, access, location = row
            asset = self.assets_by_location.get(location) or AssetKey(store, key)
            handoffs.append(Handoff((producer, writer), (consumer, reader), asset, match_kind, access))
        return handoffs

    @cached_property
    def accesses(self) -> list[AssetAccess]:
        assets = self.assets_by_location
        return sorted(
            {
                AssetAccess((pipeline, activity), assets[location], kind)
                for pipeline, activity, location, kind in self.get_rows("reported_access")
                if location in assets
            }
        )

    @cached_property
    def matches(self) -> list[AssetMatch]:
        assets = self.assets_by_location
        return sorted(
            {
                AssetMatch((pipeline, activity), assets[read], assets[written], kind)
                for pipeline, activity, read, written, kind in self.get_rows("reported_match")
                if read in assets and written in assets and assets[read] != assets[written]
            }
        )

    @cached_property
    def transfers(self) -> list[AssetTransfer]:
        """Each source and sink pair of each activity once, with the first position that moves the data."""
        assets = self.assets_by_location
        positions = self._find_transfer_positions()
        transfers: dict[tuple[ActivityKey, AssetKey, AssetKey], AssetTransfer] = {}
        for pipeline, activity, read, written in self.get_rows("reported_transfer"):
            if read in assets and written in assets:
                identity = (pipeline, activity), assets[read], assets[written]
                position = positions.get((pipeline, activity, read, written), "")
                transfers.setdefault(identity, AssetTransfer(*identity, position))
        return sorted(transfers.values())

    def _find_transfer_positions(self) -> dict[tuple[str, str, str, str], str]:
        """Return the first position for each pipeline, activity, read location and written location."""
        owners = {transfer: (pipeline, activity) for transfer, pipeline, activity in self.get_rows("transfer")}
        writes = dict(self.get_rows("transfer_write"))
        reads = defaultdict(list)
        for transfer, location in self.get_rows("transfer_read"):
            reads[transfer].append(location)
        positions: dict[tuple[str, str, str, str], str] = {}
        for transfer, file, cell, line in sorted(self.get_rows("transfer_position"), key=_get_position_order):
            if transfer in writes:
                for read in reads[transfer]:
                    position = _format_position(file, int(cell), int(line))
                    positions.setdefault((*owners[transfer], read, writes[transfer]), position)
        return positions

    @cached_property
    def pipeline_runs(self) -> dict[str, RunStatistics]:
        """Empty without run history. A pipeline that the history covers and that never ran has a count of 0."""
        statistics = {pipeline: RunStatistics(0, 0, "", 0) for pipeline, _, _ in self.get_rows("history_period")}
        for pipeline, run_count, failure_count, last_run, seconds in self.get_rows("pipeline_runs"):
            statistics[pipeline] = RunStatistics(int(run_count), int(failure_count), last_run, int(seconds))
        return statistics

    @cached_property
    def activity_runs(self) -> dict[ActivityKey, RunStatistics]:
        return {
            (pipeline, activity): RunStatistics(int(run_count), int(failure_count), last_run, int(seconds), int(rows))
            for pipeline, activity, run_count, failure_count, last_run, seconds, rows in self.get_rows("activity_runs")
        }


def _format_position(file: str, cell: int | None, line: int | None) -> str:
    if cell:
        return f"{file}, cell {cell}, line {line}" if line else f"{file}, cell {cell}"
    return f"{file}:{line}" if line else file


def _get_position_order(row: tuple[str, ...]) -> tuple[str, int, int]:
    _, file, cell, line = row
    return file, int(cell), int(line)
