"""Collects the entries of the brief. Every list is sorted by relevance."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator

from flowx_rules.analysis import Analysis
from flowx_rules.analyzers.clones.formatting import format_difference_name, format_distinct_values, format_member_name
from flowx_rules.analyzers.plan.builder import build_plan
from flowx_rules.common.display_safety import sanitize_description
from flowx_rules.common.formatting import format_count, truncate_list
from flowx_rules.common.json_access import Json
from flowx_rules.insights.clones import find_clones
from flowx_rules.model import Activity

_MAX_NAMES = 5
_MAX_NAMES_IN_DETAIL = 25
_RANK_PENALTY = 5  # Each further link of a pipeline ranks as if the pipeline stood this much lower.

_Index = defaultdict[Json, list[str]]


class FactorySummary:
    """If `selected_pipelines` is not empty, the summary covers only those, and includes their activities."""

    def __init__(self, analysis: Analysis, selected_pipelines: Collection[str]) -> None:
        self._analysis = analysis
        self._selected_pipelines = selected_pipelines
        inventory = analysis.inventory()
        self._lineage = inventory["lineage"]
        self._counts = inventory["summary"]
        shown = {entry["name"] for entry in inventory["pipelines"]}
        self._pipelines = {name: pipeline for _, name, pipeline in analysis.export.iter_pipelines() if name in shown}
        self._clones = find_clones(analysis)
        self._group_of = {
            member["pipeline"]: group
            for group in self._clones
            if group["kind"] == "pipeline"
            for member in group["members"]
        }
        self._links = self._merge_links()
        self._ranks = {name: rank for rank, name in enumerate(self._rank_pipelines())}

        # Each of these is keyed both by pipeline and by `pipeline/activity`.
        assets = self._lineage["assets"]
        ends = {
            f"{name}/{activity.name}": name
            for name, pipeline in self._pipelines.items()
            for activity in pipeline.iter_activities()
        }
        self._reads, self._writes = (
            _index_by_owner((ends[end], end, asset["key"]) for asset in assets for end in asset[side] if end in ends)
            for side in ("consumers", "producers")
        )
        self._code = _index_by_owner(
            (code["pipeline"], f"{code['pipeline']}/{code['activity']}", f"{code['kind']} {code['file']}")
            for code in self._lineage["code"]
            if code["file"]
        )
        self._waves = build_plan(analysis)["waves"]
        self._unknown = _index_by_owner(
            (spot["pipeline"], f"{spot['pipeline']}/{spot['activity']}", f"{spot['reason']} {spot['detail']}".strip())
            for spot in self._lineage["blind_spots"]
        )

    def count_totals(self) -> Json:
        links = Counter(link["lineage_edge"]["edge_type"] for link in self._links)
        return {
            "pipelines": self._counts["pipeline_count"],
            "activities": self._counts["activity_count"],
            "calls": links["control"],
            "hand_offs": links["data"],
            "watermarks": sum(link.get("watermark", False) for link in self._links),
            "clone_groups": len(self._clones),
            "lineage_coverage_pct": self._counts["lineage_coverage_pct"],
        }

    def iter_waves(self) -> Iterator[Json]:
        for wave in self._waves:
            if self._includes_any(pipeline["name"] for pipeline in wave["pipelines"]):
                entry_points = (item["name"] for item in wave["pipelines"] if item["role"] == "entry point")
                yield {
                    "number": wave["number"],
                    "size": len(wave["pipelines"]),
                    "effort": wave["effort"],
                    "entry_points": self._truncate_names(entry_points),
                    "bridges": self._truncate_names(bridge["key"] for bridge in wave["bridges"]),
                }

    def iter_clone_groups(self) -> Iterator[Json]:
        for group in self._clones:
            if self._includes_any(member["pipeline"] for member in group["members"]):
                yield {
                    "id": group["id"],
                    "kind": group["kind"],
                    "size": len(group["members"]),
                    "near_clones": sum(not member["exact"] for member in group["members"]),
                    "activities_saved": group["activities_saved"],
                    "activity_types": group["activity_types"],
                    "members": self._truncate_names(map(format_member_name, group["members"])),
                    "differs_in": self._truncate_names(map(_format_difference, group["differences"])),
                }

    def iter_pipelines(self) -> Iterator[Json]:
        triggers, callers, callees = _Index(list), _Index(list), _Index(list)
        for start in self._lineage["trigger_edges"]:
            triggers[start["pipeline"]].append(f"{start['trigger']} ({start['type']}, {start['state'] or 'no state'})")
        for edge in self._lineage["control_edges"]:
            callers[edge["callee_pipeline"]].append(edge["caller_pipeline"])
            callees[edge["caller_pipeline"]].append(edge["callee_pipeline"])
        wave_numbers = {item["name"]: str(wave["number"]) for wave in self._waves for item in wave["pipelines"]}
        run_descriptions = self._describe_runs()
        for name in self._selected_pipelines or self._ranks:
            pipeline = self._pipelines[name]
            yield _omit_empty_fields(
                name=name,
                description=sanitize_description(pipeline.description),
                folder=pipeline.folder,
                wave=wave_numbers.get(name),
                runs=run_descriptions.get(name),
                clone_group=self._group_of[name]["id"] if name in self._group_of else None,
                activity_types=dict(Counter(activity.type for activity in pipeline.iter_activities()).most_common()),
                parameters=self._truncate_names(
                    parameter.name for parameter in pipeline.parameters.values() if self._selected_pipelines
                ),
                triggers=self._truncate_names(triggers[name]),
                called_by=self._truncate_names(callers[name]),
                calls=self._truncate_names(callees[name]),
                **self._list_accesses(name),
            )

    def iter_activities(self) -> Iterator[Json]:
        for name in self._selected_pipelines:
            for activity, container in _iter_nested_activities(self._pipelines[name].activities, None):
                yield _omit_empty_fields(
                    pipeline=name,
                    name=activity.name,
                    type=activity.type,
                    inactive=not activity.active,
                    inside=container,
                    after=[
                        f"{dependency.activity} {'/'.join(dependency.conditions)}" for dependency in activity.depends_on
                    ],
                    calls=[activity.callee.name] if activity.callee else None,
                    **self._list_accesses(f"{name}/{activity.name}"),
                )

    def list_links(self, edge_type: str) -> list[Json]:
        """Watermarks come first and calls to helpers last. Top pipelines alternate, so that none fills the list."""
        utilities = self._analysis.database.rows("utility")
        link_counts: Counter[str] = Counter()

        def compute_rank(link: Json) -> tuple[bool, bool, int]:
            ends = [name for name in _get_endpoints(link) if name not in self._selected_pipelines]
            link_counts.update(ends)
            link_count = max((link_counts[name] for name in ends), default=0)
            rank = min(self._ranks[name] for name in _get_endpoints(link)) + link_count * _RANK_PENALTY
            return not link.get("watermark"), (link["to_pipeline"],) in utilities, rank

        links = [link for link in self._links if link["lineage_edge"]["edge_type"] == edge_type]
        links.sort(key=lambda link: sorted(self._ranks[name] for name in _get_endpoints(link)))
        return sorted((link for link in links if self._includes_any(_get_endpoints(link))), key=compute_rank)

    def _describe_runs(self) -> dict[str, str]:
        """Return the statistics of each pipeline whose factory has run history."""
        database = self._analysis.database
        descriptions = {name: f"none from {first} to {last}" for name, first, last in database.rows("history_period")}
        rows_copied: Counter[str] = Counter()
        for name, *_, row_count in database.rows("activity_runs"):
            rows_copied[name] += row_count
        for name, count, failures, last_run, seconds in database.rows("pipeline_runs"):
            parts = [f"{count:,}", f"{failures:,} failed", f"last {last_run or 'unknown'}", f"median {seconds:,} s"]
            if rows_copied[name]:
                parts.append(f"{format_count(rows_copied[name], 'row')} copied")
            descriptions[name] = ", ".join(parts)
        return descriptions

    def _rank_pipelines(self) -> list[str]:
        """Rank triggered pipelines first, by their links and clones. Further members of a clone group come last."""
        triggered = self._analysis.database.rows("triggered")
        neighbours = Counter(name for ends in set(map(_get_endpoints, self._links)) for name in ends)

        def compute_rank(name: str) -> tuple[bool, bool, int]:
            group = self._group_of.get(name)
            is_copy = group is not None and group["members"][0]["pipeline"] != name
            saved = group["activities_saved"] if group and not is_copy else 0
            return is_copy, (name,) not in triggered, -(neighbours[name] + saved)

        return sorted(self._pipelines, key=compute_rank)

    def _merge_links(self) -> list[Json]:
        """Return one entry for each link that a relationship can cite."""
        watermarks = self._analysis.database.rows("watermark")
        links: dict[tuple[str, ...], Json] = {}

        def get_link(source: str, target: str, edge_type: str, identity: str) -> Json:
            edge = {"edge_type": edge_type, "edge_identity": identity}
            entry = {"from_pipeline": source, "to_pipeline": target, "lineage_edge": edge}
            return links.setdefault((source, target, edge_type, identity), entry)

        for edge in self._lineage["control_edges"]:
            if edge["callee_pipeline"] in self._pipelines:
                call = get_link(edge["caller_pipeline"], edge["callee_pipeline"], "control", edge["activity_name"])
                call["waits"] = edge["wait_on_completion"]
        for data_edge in self._lineage["data_edges"]:
            producer, consumer, key = (
                data_edge["producer_pipeline"],
                data_edge["consumer_pipeline"],
                data_edge["match_key"],
            )
            is_watermark = (
                producer,
                data_edge["producer_activity"],
                consumer,
                data_edge["consumer_activity"],
                key,
            ) in watermarks
            if is_watermark or (producer != consumer and not data_edge["operational"]):
                hand_off = get_link(producer, consumer, "data", key)
                hand_off.setdefault("confidence", data_edge["confidence"])
                hand_off["watermark"] = is_watermark or hand_off.get("watermark", False)
        return list(links.values())

    def _list_accesses(self, owner: str) -> dict[str, list[str]]:
        indexes = {"reads": self._reads, "writes": self._writes, "code": self._code, "unknown": self._unknown}
        return {name: self._truncate_names(index[owner]) for name, index in indexes.items()}

    def _includes_any(self, pipelines: Iterable[str]) -> bool:
        return not self._selected_pipelines or any(name in self._selected_pipelines for name in pipelines)

    def _truncate_names(self, texts: Iterable[str]) -> list[str]:
        distinct = list(dict.fromkeys(texts))
        return truncate_list(distinct, _MAX_NAMES_IN_DETAIL if self._selected_pipelines else _MAX_NAMES)


def _index_by_owner(rows: Iterable[tuple[str, str, str]]) -> _Index:
    index = _Index(list)
    for pipeline, activity, text in rows:
        index[pipeline].append(text)
        index[activity].append(text)
    return index


def _get_endpoints(link: Json) -> tuple[str, str]:
    return link["from_pipeline"], link["to_pipeline"]


def _format_difference(difference: Json) -> str:
    examples = " | ".join(format_distinct_values(difference)[:2])
    return format_difference_name(difference) + (f" = {examples}" if examples else "")


def _iter_nested_activities(
    activities: Iterable[Activity], container: str | None
) -> Iterator[tuple[Activity, str | None]]:
    for activity in activities:
        yield activity, container
        for branch in activity.branches:
            yield from _iter_nested_activities(branch.activities, f"{activity.name} ({branch.kind})")


def _omit_empty_fields(**fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value}
