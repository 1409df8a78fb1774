"""Reads relations into sets and mappings."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from flowx_rules.datalog import Database


def get_first_column(database: Database, relation: str) -> set[str]:
    """Return the values in the first column of `relation`, as text."""
    return {str(row[0]) for row in database.rows(relation)}


def group_by_first_column(rows: Iterable[Sequence[str]]) -> defaultdict[str, list[str]]:
    """Map each value in the first column of `rows` to its values in the second column."""
    groups = defaultdict(list)
    for key, value, *_ in rows:
        groups[key].append(value)
    return groups


def count_blind_activities(database: Database) -> Counter[str]:
    """Return for each pipeline the number of its activities that have a blind spot."""
    activities = {(pipeline, activity) for pipeline, activity, _, _ in database.rows("blind_spot")}
    return Counter(pipeline for pipeline, _ in activities)
