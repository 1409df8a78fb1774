"""Supplies the relations of rules/analyzers/facts_columns.dl. No column is analyzed until one of them is read."""

from collections.abc import Callable
from functools import cache

from flowx_rules.datalog import Facts
from flowx_rules.interpreter import Trace
from flowx_rules.model import Export
lazy from flowx_rules.facts.column_mappings import iter_copy_end_rows, iter_mapping_rows
lazy from flowx_rules.facts.column_rows import ColumnRows


def build_column_facts(export: Export, trace: Trace, interpret_columns: Callable[[], Trace]) -> Facts:
    """`interpret_columns` runs the second interpretation, whose trace has the column transfers."""

    @cache
    def get_rows() -> ColumnRows:
        return ColumnRows(export, trace, interpret_columns())

    return {
        "column_transfer": lambda: get_rows().transfers,
        "column_transfer_position": lambda: get_rows().iter_positions(),
        "partial_transfer": lambda: get_rows().partial_transfers,
        "target_column": lambda: get_rows().targets,
        "column_dependency": lambda: get_rows().dependencies,
        "key_dependency": lambda: get_rows().keys,
        "wildcard_exclusion": lambda: get_rows().exclusions,
        "target_column_gap": lambda: get_rows().gaps,
        "column_reference": lambda: get_rows().iter_references(),
        "schema_column": lambda: get_rows().iter_schema_columns(),
        "nested_field": lambda: get_rows().iter_nested_fields(),
        "column_mapping": lambda: iter_mapping_rows(export),
        "copy_end": lambda: iter_copy_end_rows(export, trace),
    }
