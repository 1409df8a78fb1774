"""Symbolic rows: for each column of an intermediate result, the source columns that it depends on.

Copy, SQL, data flows and DataFrames all build a `ColumnSet`. Names compare case-insensitively. A column named `*` is a
wildcard: it represents the columns of a source whose schema is unknown.
"""

from collections.abc import Hashable, Iterable, Sequence
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

WILDCARD = "*"

# Nesting can double a structure at each step. In a larger one, each field has the dependencies of the whole.
_MAX_FIELD_COUNT = 2_000


class Transformation(StrEnum):
    """OpenLineage's transformation subtypes. When two are composed, the one listed later describes the result."""

    IDENTITY = "identity"
    TRANSFORMATION = "transformation"
    AGGREGATION = "aggregation"
    WINDOW = "window"
    CONDITIONAL = "conditional"
    SORT = "sort"
    GROUP_BY = "group_by"
    JOIN = "join"
    FILTER = "filter"
    VIEW = "view"  # Not in OpenLineage: the value is read through this column of a view.


_RANKS = {transformation: rank for rank, transformation in enumerate(Transformation)}


def compose_transformations(inner: Transformation, outer: Transformation) -> Transformation:
    return outer if _RANKS[outer] > _RANKS[inner] else inner


class Dependency(NamedTuple):
    source: Hashable  # The caller's key for a table or file, normally a Location.
    column: str
    transformation: Transformation = Transformation.IDENTITY
    is_candidate: bool = False  # The code does not prove that `source` has `column`. The rules decide.


class Column(Struct, frozen=True, dict=True):
    name: str
    dependencies: frozenset[Dependency] = frozenset()
    expression: str = ""  # The last expression that computed it, with literals masked.
    gap: str = ""  # Why `dependencies` may be incomplete. It quotes no literal.
    fields: tuple[Column, ...] = ()  # The known fields of a structure.
    data_type: str = ""
    qualifiers: frozenset[str] = frozenset()  # Lower-case table aliases or stream names.
    excluded_names: frozenset[str] = frozenset()  # Lower-case names that a wildcard does not represent.
    is_drift: bool = False  # A wildcard for the columns that a declared projection does not list.
    is_generated: bool = False  # An identity or computed column, which a positional INSERT skips.

    @property
    def is_wildcard(self) -> bool:
        return self.name == WILDCARD

    @cached_property
    def field_count(self) -> int:
        """The number of known fields at any depth."""
        return sum(1 + field.field_count for field in self.fields)

    def copy_with_name(self, name: str) -> Column:
        return self if name == self.name else replace(self, name=name)

    def exclude_names(self, names: Iterable[str]) -> Column:
        return replace(self, excluded_names=self.excluded_names | {name.lower() for name in names})

    def copy_as_candidate(self) -> Column:
        return replace(self, dependencies=frozenset(item._replace(is_candidate=True) for item in self.dependencies))

    def instantiate_wildcard(self, name: str) -> Column:
        """Return the column `name`, which is one of those that this wildcard represents."""
        dependencies = frozenset(
            item._replace(column=item.column.removesuffix(WILDCARD) + name) if item.column.endswith(WILDCARD) else item
            for item in self.dependencies
        )
        return Column(name, dependencies, self.expression, self.gap, qualifiers=self.qualifiers)

    def get_field(self, *path: str) -> Column:
        """Return a nested field. A field of an unchanged source column depends on the dotted path in that source."""
        column = self
        for name in path:
            declared = column._fields_by_name.get(name.lower())
            column = declared or Column(
                name,
                frozenset(_extend_path(dependency, name) for dependency in column.dependencies),
                column.expression,
                column.gap,
            )
        return column

    def list_fields(self) -> tuple[Column, ...]:
        """Return the known fields, or one wildcard for them."""
        return self.fields or (self.get_field(WILDCARD),)

    @cached_property
    def _fields_by_name(self) -> dict[str, Column]:
        return {field.name.lower(): field for field in self.fields}


def _extend_path(dependency: Dependency, name: str) -> Dependency:
    if dependency.transformation is not Transformation.IDENTITY or dependency.column.endswith(WILDCARD):
        return dependency
    return dependency._replace(column=f"{dependency.column}.{name}")


def derive_column(
    name: str,
    inputs: Iterable[Column],
    transformation: Transformation = Transformation.TRANSFORMATION,
    expression: str = "",
) -> Column:
    """Return a column that is computed from `inputs`. `expression` must already have its literals masked."""
    dependencies: set[Dependency] = set()
    gap = ""
    for column in inputs:
        for dependency in column.dependencies:
            if _RANKS[transformation] > _RANKS[dependency.transformation]:
                dependencies.add(dependency._replace(transformation=transformation))
            else:
                dependencies.add(dependency)
        gap = gap or column.gap
    return Column(name, frozenset(dependencies), expression, gap)


def build_structure(name: str, fields: Sequence[Column], expression: str = "") -> Column:
    """Return a column that nests `fields`."""
    structure = derive_column(name, fields, expression=expression)
    nested = replace(structure, fields=tuple(fields))
    return nested if nested.field_count <= _MAX_FIELD_COUNT else structure


def merge_columns(columns: Sequence[Column]) -> Column:
    """Return the column that takes its value from any of `columns`. It has the name and qualifiers of the first."""
    if len(columns) == 1:
        return columns[0]
    structures = [column for column in columns if column.fields]
    field_names = {field.name.lower(): field.name for column in structures for field in column.fields}
    return replace(
        columns[0],
        dependencies=frozenset().union(*(column.dependencies for column in columns)),
        expression=next((column.expression for column in columns if column.expression), ""),
        gap=next((column.gap for column in columns if column.gap), ""),
        fields=tuple(merge_columns([column.get_field(name) for column in columns]) for name in field_names.values()),
        excluded_names=frozenset().union(*(column.excluded_names for column in columns)),
        is_drift=all(column.is_drift for column in columns),
    )


class ColumnSet(Struct, frozen=True, dict=True, cache_hash=True):
    """The columns of a table, query result, stream or DataFrame, in order."""

    columns: tuple[Column, ...] = ()
    indirect: frozenset[Dependency] = frozenset()  # Join, filter, group and sort keys: they affect every column.
    # Wildcards for tables with a declared schema. They resolve a name that an outdated declaration lacks.
    fallbacks: tuple[Column, ...] = ()
    is_partial: bool = False  # A write that changes some columns of existing rows, as UPDATE does.

    @cached_property
    def wildcards(self) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if column.is_wildcard)

    @cached_property
    def named_columns(self) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if not column.is_wildcard)

    @cached_property
    def qualifiers(self) -> frozenset[str]:
        return frozenset().union(*(column.qualifiers for column in (*self.columns, *self.fallbacks)))

    @cached_property
    def _index(self) -> dict[str, list[Column]]:
        index: dict[str, list[Column]] = {}
        for column in self.named_columns:
            index.setdefault(column.name.lower(), []).append(column)
        return index

    def find_named_column(self, name: str, qualifier: str = "") -> Column | None:
        """Return the first column that is listed as `name`."""
        for column in self._index.get(name.lower(), ()):
            if not qualifier or qualifier.lower() in column.qualifiers:
                return column
        return None

    def find_column(self, name: str, qualifier: str = "") -> Column | None:
        """Return the column `name`, whether it is listed or represented by a wildcard."""
        return self.find_named_column(name, qualifier) or _instantiate_wildcards(self.wildcards, name, qualifier)

    def resolve_column(self, name: str, qualifier: str = "") -> Column:
        """Return the column that code refers to as `name`. If there is none, the result has a gap."""
        column = self.find_column(name, qualifier) or _instantiate_wildcards(self.fallbacks, name, qualifier)
        return column or Column(name, gap=f"no input has the column `{name}`")

    def select_columns(self, columns: Iterable[Column]) -> ColumnSet:
        return ColumnSet(tuple(columns), self.indirect)

    def copy_with_columns(self, columns: Iterable[Column]) -> ColumnSet:
        """Replace the columns that have these names, and append the others."""
        pending = {column.name.lower(): column for column in columns}
        names = frozenset(pending)
        result = []
        for column in self.columns:
            key = column.name.lower()
            if key in pending:
                result.append(pending.pop(key))
            else:
                result.append(column.exclude_names(names) if column.is_wildcard else column)
        return replace(self, columns=(*result, *pending.values()))

    def drop_columns(self, names: Iterable[str]) -> ColumnSet:
        keys = {name.lower() for name in names}
        kept = (column for column in self.columns if column.name.lower() not in keys)
        return replace(self, columns=tuple(item.exclude_names(keys) if item.is_wildcard else item for item in kept))

    def rename_column(self, old_name: str, new_name: str) -> ColumnSet:
        """Rename a column in place. If there is no column `old_name`, nothing changes."""
        column = self.find_column(old_name)
        if column is None:
            return self
        if self.find_named_column(old_name) is None:
            return self.drop_columns([old_name]).copy_with_columns([column.copy_with_name(new_name)])
        key = old_name.lower()
        renamed = (item.copy_with_name(new_name) if item.name.lower() == key else item for item in self.columns)
        names = (old_name, new_name)
        return replace(self, columns=tuple(item.exclude_names(names) if item.is_wildcard else item for item in renamed))

    def copy_with_qualifier(self, *qualifiers: str) -> ColumnSet:
        """Replace the qualifiers of every column, as a table alias does."""
        keys = frozenset(qualifier.lower() for qualifier in qualifiers)
        return ColumnSet(
            tuple(replace(column, qualifiers=keys) for column in self.columns),
            self.indirect,
            tuple(replace(column, qualifiers=keys) for column in self.fallbacks),
        )

    def add_qualifier(self, qualifier: str) -> ColumnSet:
        keys = {qualifier.lower()}
        return replace(self, columns=tuple(replace(item, qualifiers=item.qualifiers | keys) for item in self.columns))

    def copy_with_indirect(self, keys: Iterable[Column], transformation: Transformation) -> ColumnSet:
        """Add the sources of `keys` as indirect dependencies."""
        return self.add_dependencies(
            dependency._replace(transformation=transformation) for key in keys for dependency in key.dependencies
        )

    def add_dependencies(self, indirect: Iterable[Dependency]) -> ColumnSet:
        combined = self.indirect.union(indirect)
        return self if len(combined) == len(self.indirect) else replace(self, indirect=combined)

    def copy_with_gap(self, reason: str) -> ColumnSet:
        """Return the result of an operation whose effect on the columns is unknown."""
        return ColumnSet((Column(WILDCARD, gap=reason),), self.indirect)


def _instantiate_wildcards(wildcards: Sequence[Column], name: str, qualifier: str) -> Column | None:
    eligible = [
        wildcard
        for wildcard in wildcards
        if name.lower() not in wildcard.excluded_names and (not qualifier or qualifier.lower() in wildcard.qualifiers)
    ]
    if not eligible:
        return None
    preferred = [wildcard for wildcard in eligible if not wildcard.is_drift] or eligible
    matches = [wildcard.instantiate_wildcard(name) for wildcard in preferred]
    column = merge_columns(matches)
    is_ambiguous = any(match.dependencies != column.dependencies for match in matches)
    return column.copy_as_candidate() if is_ambiguous else column


def create_source_column(source: Hashable, name: str) -> Column:
    return Column(name, frozenset({Dependency(source, name)}))


def create_table_columns(source: Hashable, names: Iterable[str] = ()) -> ColumnSet:
    """Return the columns of a table or file. Without `names`, the result is one wildcard."""
    wildcard = create_source_column(source, WILDCARD)
    columns = tuple(create_source_column(source, name) for name in names)
    return ColumnSet(columns, fallbacks=(wildcard,)) if columns else ColumnSet((wildcard,))


def create_unknown_columns(reason: str) -> ColumnSet:
    return ColumnSet().copy_with_gap(reason)


def join_column_sets(
    left: ColumnSet, right: ColumnSet, using: Sequence[str] = (), *, is_outer: bool = False
) -> ColumnSet:
    """Return the columns of both inputs.

    Each name in `using` is a join key and occurs once. It has the value of `left`, or of either side if `is_outer`.
    """
    joined = ColumnSet(
        (*left.columns, *right.columns), left.indirect | right.indirect, (*left.fallbacks, *right.fallbacks)
    )
    if not using:
        return joined
    pairs = [(left.resolve_column(name), right.resolve_column(name)) for name in using]
    keys = [
        replace(merge_columns(pair) if is_outer else pair[0], qualifiers=pair[0].qualifiers | pair[1].qualifiers)
        for pair in pairs
    ]
    joined = joined.copy_with_indirect((column for pair in pairs for column in pair), Transformation.JOIN)
    return replace(joined, columns=(*keys, *joined.drop_columns(using).columns))


def union_by_name(*inputs: ColumnSet) -> ColumnSet:
    """Return every column of any input. An input that lacks a column contributes nothing to it."""
    listed: dict[str, list[Column]] = {}
    for column_set in inputs:
        for key, columns in column_set._index.items():
            listed.setdefault(key, []).append(columns[0])
    for column_set in inputs:
        if all(wildcard.is_drift for wildcard in column_set.wildcards):
            continue
        for key, columns in listed.items():
            if key not in column_set._index and (column := column_set.find_column(columns[0].name)):
                columns.append(column.copy_as_candidate())
    merged = [merge_columns(columns) for columns in listed.values()]
    wildcards = [wildcard.exclude_names(listed) for wildcard in _merge_wildcards(inputs)]
    return ColumnSet((*merged, *wildcards), frozenset().union(*(column_set.indirect for column_set in inputs)))


def _merge_wildcards(inputs: Sequence[ColumnSet]) -> list[Column]:
    wildcards = [
        wildcard.copy_as_candidate() if len(column_set.wildcards) > 1 else wildcard
        for column_set in inputs
        for wildcard in column_set.wildcards
    ]
    return [merge_columns(wildcards)] if wildcards else []


def union_by_position(*inputs: ColumnSet) -> ColumnSet:
    """Return the columns of the first input, each merged with the columns at its position in the others."""
    first = inputs[0]
    if first.wildcards:
        shape = [column.is_wildcard for column in first.columns]
        if any([column.is_wildcard for column in other.columns] != shape for other in inputs):
            return union_by_name(*inputs)
        rows = [other.columns for other in inputs]
    else:
        names = [column.name for column in first.columns]
        rows = [assign_by_position(names, other) for other in inputs]
    merged = tuple(merge_columns(columns) for columns in zip(*rows, strict=True))
    return ColumnSet(merged, frozenset().union(*(column_set.indirect for column_set in inputs)))


def assign_by_position(names: Sequence[str], values: ColumnSet) -> tuple[Column, ...]:
    """Return one column per item of `names`, with the value at the same position in `values`.

    The positions that a wildcard covers are unknown. There, the source column of the same name is a candidate.
    """
    wildcard_indexes = [index for index, column in enumerate(values.columns) if column.is_wildcard]
    leading_count = wildcard_indexes[0] if wildcard_indexes else len(values.columns)
    trailing_count = len(values.columns) - 1 - wildcard_indexes[-1] if wildcard_indexes else 0
    assigned = []
    for index, name in enumerate(names):
        if index < leading_count:
            column = values.columns[index]
        elif not wildcard_indexes:
            column = Column(name, gap="the input has fewer columns than the target")
        elif index >= len(names) - trailing_count:
            column = values.columns[index - len(names)]
        else:
            column = values.resolve_column(name).copy_as_candidate()
        assigned.append(column.copy_with_name(name))
    return tuple(assigned)
