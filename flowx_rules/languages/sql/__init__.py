"""Finds the tables and files that SQL accesses. Modules are imported when SQL is first read."""

from flowx_rules.languages.sql.names import Name, split_name
lazy from flowx_rules.languages.sql.catalog import SqlCatalog
lazy from flowx_rules.languages.sql.effects import FileReference, SqlEffects, SqlStatement, Target, UnresolvedReason
lazy from flowx_rules.languages.sql.reader import (
    analyze_procedure_call,
    analyze_scripts,
    analyze_sql,
    analyze_table_access,
    find_location_parameters,
    find_script_parameters,
)
lazy from flowx_rules.languages.sql.spark import SparkStatement, parse_spark_sql
lazy from flowx_rules.languages.sql.system_procedures import analyze_undefined_call

__all__ = [
    "FileReference",
    "Name",
    "SparkStatement",
    "SqlCatalog",
    "SqlEffects",
    "SqlStatement",
    "Target",
    "UnresolvedReason",
    "analyze_procedure_call",
    "analyze_scripts",
    "analyze_sql",
    "analyze_table_access",
    "analyze_undefined_call",
    "find_location_parameters",
    "find_script_parameters",
    "parse_spark_sql",
    "split_name",
]
