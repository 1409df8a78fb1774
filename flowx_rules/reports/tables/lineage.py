"""The tables about data: assets, source-to-target mappings and columns."""

from flowx_rules.reports.model import AssetKey, ReportModel
from flowx_rules.reports.tables.table import (
    ACTIVITY_COLUMN,
    PIPELINE_COLUMN,
    Cell,
    Column,
    Table,
    format_flag,
    group_values,
)

_SOURCE_COLUMNS = Column("Source store", "category"), Column("Source", "asset", qualifier="Source store")
_TARGET_COLUMNS = Column("Target store", "category"), Column("Target", "asset", qualifier="Target store")
_NO_ASSET = AssetKey("", "")


def build_asset_table(model: ReportModel) -> Table:
    columns = [
        Column("Asset", "asset", qualifier="Store"),
        Column("Store", "category"),
        Column("Linked services", "category"),
        Column("Kind", "status"),
        Column("Role", "status"),
        Column("Writers", "number"),
        Column("Readers", "number"),
        Column("Written by", is_detail=True),
        Column("Read by", is_detail=True),
    ]
    rows: list[list[Cell]] = []
    for asset in model.inventory["lineage"]["assets"]:
        key = AssetKey(asset["store"], asset["key"])
        writers, readers = asset["producers"], asset["consumers"]
        if key in model.operational_assets:
            role = "operational"
        elif writers and readers:
            role = "intermediate"
        else:
            role = "output" if writers else "source"
        row: list[Cell] = [key.key, key.store, model.linked_services_by_store[key.store], model.asset_shapes.get(key)]
        rows.append([*row, role, len(writers), len(readers), writers, readers])
    description = "The tables, files and directories that activities access. <P> is a value known only at run time."
    return Table("Assets", description, columns, rows)


def build_mapping_table(model: ReportModel) -> Table:
    """Every read and every write is in some row, with an empty other end if no transfer has it."""
    mappings = {(transfer.activity, transfer.source, transfer.sink): transfer.position for transfer in model.transfers}
    mapped_reads = {(activity, source) for activity, source, _ in mappings}
    mapped_writes = {(activity, sink) for activity, _, sink in mappings}
    identities = list(mappings)
    for activity, asset, kind in model.accesses:
        if kind == "read" and (activity, asset) not in mapped_reads:
            identities.append((activity, asset, _NO_ASSET))
        elif kind == "write" and (activity, asset) not in mapped_writes:
            identities.append((activity, _NO_ASSET, asset))
    blind_spots = group_values(
        ((spot["pipeline"], spot["activity"]), spot["reason"]) for spot in model.inventory["lineage"]["blind_spots"]
    )
    columns = [
        PIPELINE_COLUMN,
        ACTIVITY_COLUMN,
        Column("Activity type", "category", is_detail=True),
        *_SOURCE_COLUMNS,
        *_TARGET_COLUMNS,
        Column("Position"),
        Column("Operational", is_detail=True),
        Column("Blind spots", is_detail=True),
    ]
    rows: list[list[Cell]] = []
    for activity, source, sink in sorted(identities):
        position = mappings.get((activity, source, sink), "")
        is_operational = source in model.operational_assets or sink in model.operational_assets
        row: list[Cell] = [*activity, model.activity_types.get(activity), *source, *sink]
        rows.append([*row, position, format_flag(is_operational), blind_spots[activity]])
    description = "Which read feeds which write. An empty source or target is not known, or is no table or file."
    return Table("Source to target", description, columns, rows)


def build_column_table(model: ReportModel) -> Table:
    columns = [
        *_TARGET_COLUMNS,
        Column("Target column"),
        *_SOURCE_COLUMNS,
        Column("Source column"),
        Column("Dependency", "category"),
        Column("Transformation", "category"),
        Column("Expression"),
        PIPELINE_COLUMN,
        ACTIVITY_COLUMN,
        Column("Position"),
    ]
    rows: list[list[Cell]] = [
        [
            *edge.sink,
            edge.sink_column,
            *edge.source,
            edge.source_column,
            "value" if edge.sink_column else "indirect",
            edge.transformation,
            edge.expression,
            *edge.activity,
            edge.position,
        ]
        for edge in sorted(model.column_edges, key=lambda edge: (edge.sink, not edge.sink_column, edge.sink_column))
    ]
    description = "The sources of each target column. * passes all columns through. Literals are masked."
    return Table("Columns", description, columns, rows)


def build_column_gap_table(model: ReportModel) -> Table:
    columns = [*_TARGET_COLUMNS, Column("Target column"), Column("Reason"), PIPELINE_COLUMN, ACTIVITY_COLUMN]
    rows = [
        [gap["sink_store"], gap["sink"], gap["sink_column"], gap["reason"], gap["pipeline"], gap["activity"]]
        for gap in model.column_lineage["gaps"]
    ]
    return Table("Column gaps", "Target columns whose sources are not fully known.", columns, rows)
