"""The JSON that the page's scripts read. static/js/types.d.ts declares its structure."""

from collections.abc import Iterator

from flowx_rules.common.json_access import Json
from flowx_rules.explanations.messages import describe_match_kind
from flowx_rules.reports.html.asset_labels import build_asset_labels
from flowx_rules.reports.html.definitions import DefinitionIndex
from flowx_rules.reports.model import AssetKey, ReportModel
from flowx_rules.reports.tables.catalog import build_tables
from flowx_rules.reports.tables.summary import iter_omission_notes
from flowx_rules.reports.tables.table import Table

# The ids of each tab's tables. The first of them names the tab.
_TABS = (
    ("schedules",),
    ("pipelines", "activity-runs"),
    ("assets", "source-to-target"),
    ("code",),
    ("plan", "wave-pipelines", "wave-tasks", "bridges", "retirement"),
    ("blind-spots", "assumptions", "column-gaps"),
    ("findings",),
    ("clones", "clone-members"),
    ("insights", "relationships"),
)


class PageDataBuilder:
    """Records refer to one another by index. A record that names an unknown activity, as a rule may, is omitted."""

    def __init__(self, model: ReportModel) -> None:
        self._model = model
        self._lineage = model.inventory["lineage"]
        self._definitions = DefinitionIndex(model)
        self._activities = self._definitions.activity_indexes
        self._listed_assets = {AssetKey(asset["store"], asset["key"]) for asset in self._lineage["assets"]}
        all_assets = self._listed_assets | {access.asset for access in model.accesses}
        all_assets.update(handoff.asset for handoff in model.handoffs)
        self._assets = {asset: index for index, asset in enumerate(sorted(all_assets))}

    def build_report_data(self) -> Json:
        model, activities, assets = self._model, self._activities, self._assets
        return {
            "title": model.analysis.export.title,
            "notes": list(iter_omission_notes(model)),
            "clusters": self._definitions.clusters,
            "pipelines": self._definitions.build_pipelines(),
            "activities": self._definitions.build_activities(),
            "triggers": self._definitions.build_triggers(),
            "calls": list(self._definitions.iter_calls()),
            "events": list(self._definitions.iter_events()),
            "assets": self._build_assets(),
            "handoffs": list(self._iter_handoffs()),
            "accesses": [
                {"activity": activities[activity], "asset": assets[asset], "kind": kind}
                for activity, asset, kind in model.accesses
                if activity in activities
            ],
            "matches": [
                {"activity": activities[activity], "read": assets[read], "written": assets[written], "matchKind": kind}
                for activity, read, written, kind in model.matches
                if activity in activities and read in assets and written in assets
            ],
            "flows": [
                {"activity": activities[activity], "source": assets[source], "sink": assets[sink], "position": position}
                for activity, source, sink, position in model.transfers
                if activity in activities
            ],
            "matchKinds": self._build_match_kinds(),
            "tabs": list(self._iter_tabs()),
        }

    def build_column_edges(self) -> Json:
        """Each distinct text is stored once, since positions and names repeat in tens of thousands of edges."""
        text_indexes: dict[str, int] = {}
        rows = []
        for edge in self._model.column_edges:
            if edge.activity in self._activities and edge.source in self._assets and edge.sink in self._assets:
                row = [self._activities[edge.activity], self._assets[edge.source], self._assets[edge.sink]]
                for text in (edge.source_column, edge.sink_column, edge.transformation, edge.expression, edge.position):
                    row.append(text_indexes.setdefault(text, len(text_indexes)))
                rows.append(row)
        return {"texts": list(text_indexes), "rows": rows}

    def _build_assets(self) -> list[Json]:
        model = self._model
        labels = build_asset_labels(model, self._assets)
        dynamic_assets = {model.assets_by_location.get(location) for (location,) in model.get_rows("has_slot")}
        return [
            {
                "store": asset.store,
                "key": asset.key,
                "path": labels[asset].path,
                "storeLabel": labels[asset].store,
                "isPathUnique": labels[asset].is_path_unique,
                "shape": model.asset_shapes.get(asset, ""),
                "isListed": asset in self._listed_assets,
                "isFixed": asset not in dynamic_assets,
                "isOperational": asset in model.operational_assets,
            }
            for asset in self._assets
        ]

    def _iter_handoffs(self) -> Iterator[Json]:
        for handoff in self._model.handoffs:
            if handoff.producer in self._activities and handoff.consumer in self._activities:
                yield {
                    "producer": self._activities[handoff.producer],
                    "consumer": self._activities[handoff.consumer],
                    "asset": self._assets[handoff.asset],
                    "matchKind": handoff.match_kind,
                    "access": handoff.access,
                }

    def _build_match_kinds(self) -> Json:
        model = self._model
        used_kinds = {handoff.match_kind for handoff in model.handoffs} | {match.match_kind for match in model.matches}
        return {
            kind: {"confidence": confidence, "description": describe_match_kind(kind)}
            for kind, confidence in model.get_rows("shown_kind")
            if kind in used_kinds
        }

    def _iter_tabs(self) -> Iterator[Json]:
        for table_ids in _TABS:
            if tables := build_tables(self._model, table_ids):
                first = tables[0]
                yield {
                    "id": first.id,
                    "title": first.title,
                    "count": len(first.rows),
                    "tables": [_encode_table(table) for table in tables],
                }


def _encode_table(table: Table) -> Json:
    """Omit the detail columns, and the columns that are empty in every row."""
    indexes = [
        index
        for index, column in enumerate(table.columns)
        if not column.is_detail and (not table.rows or any(row[index] not in (None, "", []) for row in table.rows))
    ]
    columns = [table.columns[index] for index in indexes]
    return {
        "id": table.id,
        "title": table.title,
        "description": table.description,
        "columns": [{"title": column.title, "kind": column.kind, "qualifier": column.qualifier} for column in columns],
        "rows": [[row[index] for index in indexes] for row in table.rows],
    }
