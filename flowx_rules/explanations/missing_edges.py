"""The likely causes of a missing data edge. A rule is suggested only where the export gives evidence for it."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from shlex import quote
from typing import TypedDict

from flowx_rules.analysis import Analysis
from flowx_rules.common.formatting import truncate_list
from flowx_rules.datalog import Row, RuleFile, format_fact, sort_rows
from flowx_rules.errors import FlowxError
from flowx_rules.explanations.indirect_paths import describe_indirect_path
from flowx_rules.explanations.messages import BLIND_SPOT_CAUSES, BLIND_SPOT_REMEDIES, format_consumer, format_producer
from flowx_rules.explanations.selectors import ActivitySelector, select_data_edges
from flowx_rules.explanations.similar_locations import SimilarLocation, find_similar_locations
from flowx_rules.interpreter import DataAccess
from flowx_rules.locations import Location, Store
from flowx_rules.symbolic.slots import PLACEHOLDER

_MAX_CAUSES = 3
_MAX_NAMES = 3
_MIN_NAME_LENGTH = 4
_EQUAL_NAME_REASONS = ("stores_differ", "case_differs")
# These blind spots are known locations that almost match some other activity, so they hide no access.
_NEAR_MISS_REASONS = ("possible_match", "ambiguous_store")
# The detail of these blind spots is the signature or the store of one location, which is either read or written.
_LOCATION_REASONS = ("run_time_location", "run_time_store")
_READ_REASONS = ("below_written_folder", "crowded_location")


class MissingEdgeCause(TypedDict, closed=True):
    reason: str
    sentence: str
    rule: str | None
    option: str | None


def find_missing_edge_causes(
    analysis: Analysis, producer: ActivitySelector, consumer: ActivitySelector, only_close: bool = False
) -> list[MissingEdgeCause]:
    """Return the likeliest causes first. With `only_close`, return only filtered edges and equal names."""
    finder = _CauseFinder(analysis, producer, consumer)
    if filtered := list(islice(finder.find_filtered_edges(), _MAX_CAUSES)):
        return filtered
    similar = find_similar_locations(analysis.database, finder.writes, finder.reads)
    equal_names = [pair for pair in similar if pair.reason in _EQUAL_NAME_REASONS]
    if only_close:
        return [finder.explain_similar_locations(pair) for pair in equal_names]
    other_names = [pair for pair in similar if pair.reason not in _EQUAL_NAME_REASONS]
    # Lazy, since verifying a suggestion runs the rules again.
    causes = chain(
        finder.find_indirect_path(),
        map(finder.explain_similar_locations, equal_names),
        finder.find_inactive_activities(),
        finder.find_reversed_edges(),
        finder.find_spanning_slots() or map(finder.explain_similar_locations, other_names[:1]),
        finder.find_blind_spots(),
    )
    return list(islice(causes, _MAX_CAUSES)) or [finder.describe_unrelated()]


class _CauseFinder:
    def __init__(self, analysis: Analysis, producer: ActivitySelector, consumer: ActivitySelector) -> None:
        self._analysis = analysis
        self._database = analysis.database
        self._producer = producer
        self._consumer = consumer
        self.writes: list[DataAccess] = []
        self.reads: list[DataAccess] = []
        for access in (*analysis.fact_source.trace.accesses, *analysis.declared_accesses):
            if access.access == "write" and producer.matches_activity(access.pipeline, access.activity):
                self.writes.append(access)
            elif access.access not in ("write", "clear") and consumer.matches_activity(
                access.pipeline, access.activity
            ):
                self.reads.append(access)

    def find_filtered_edges(self) -> Iterator[MissingEdgeCause]:
        """Yield the edges that the rules derive and that an option, a fact or a limit then removes."""
        for selector in (self._producer, self._consumer):
            if (selector.pipeline,) in self._database.rows("left_out"):
                yield _build_cause("left_out", f"--from, --folder or --exclude excludes {selector.pipeline}.")
                return
        for producer, writer, consumer, reader, kind, key in self._select_edges(self._database.rows("candidate_edge")):
            edge = f"{producer}/{writer} feeds {consumer}/{reader} through {key}"
            proof = self._database.prove("suppress", (producer, writer, consumer, reader))
            if proof and proof.rule:
                yield _build_cause("suppressed", f"{edge}, but {proof.rule.span} suppresses the edge.")
            elif option := _get_confidence_option(self._analysis, [kind]):
                yield _build_cause("hidden", f"{edge}, but a {kind} match is too weak to be shown.", option=option)
        written_ids = {access.location.id for access in self.writes}
        read_ids = {access.location.id for access in self.reads}
        for written, read, key in sort_rows(self._database.rows("crowded")):
            if written in written_ids and read in read_ids:
                yield _build_cause("crowded", f"Both access {key}, but so many activities do that no edges are listed.")

    def find_indirect_path(self) -> Iterator[MissingEdgeCause]:
        if sentence := describe_indirect_path(self._analysis, self._producer, self._consumer):
            yield _build_cause("indirect", sentence)

    def explain_similar_locations(self, pair: SimilarLocation) -> MissingEdgeCause:
        write, read = pair.write, pair.read
        sentence = f"{_describe_access(write, 'writes')}, and {_describe_access(read, 'consumes')}. {pair.description}"
        if not pair.has_evidence:
            return _build_cause(pair.reason, sentence)
        if pair.reason == "stores_differ":
            stores = [self._get_store_name(access.location.store) for access in (write, read)]
            if cause := self._verify_suggestion(pair.reason, sentence, _format_fact("same_store", *stores)):
                return cause
        option = "--min-confidence likely" if self._analysis.options.min_confidence == "proven" else None
        rule = _format_fact("match", "manual", write.location.id, read.location.id, write.location.signature)
        return _build_cause(pair.reason, sentence, rule, option)

    def find_spanning_slots(self) -> list[MissingEdgeCause]:
        """Return the cause of a `possible_match` blind spot that has no `possible` edge, if the two ends have one."""
        writes = {access.location.id: access for access in self.writes}
        reads = {access.location.id: access for access in self.reads}
        description = "They match only if a run-time value contains slashes."
        for written, read in sort_rows(self._database.rows("may_span_segments")):
            if written in writes and read in reads:
                pair = SimilarLocation("too_vague", description, True, writes[written], reads[read])
                return [self.explain_similar_locations(pair)]
        return []

    def find_inactive_activities(self) -> Iterator[MissingEdgeCause]:
        rows = self._select_rows(self._producer, "inactive") + self._select_rows(self._consumer, "inactive")
        if rows:
            names = _join_truncated(f"{pipeline}/{activity}" for pipeline, activity in rows)
            yield _build_cause("inactive", f"An inactive activity has no edges, and these are inactive: {names}.")

    def find_reversed_edges(self) -> Iterator[MissingEdgeCause]:
        for edge in select_data_edges(self._analysis, self._consumer, self._producer)[:1]:
            flow = f"{format_producer(edge)} feeds {format_consumer(edge)} through {edge['match_key']}"
            yield _build_cause("reversed", f"The data flows in the other direction: {flow}.")
        for caller, callee, activity, _ in self._database.rows("control_edge"):
            if self._consumer.matches_activity(caller, activity) and self._producer.matches_activity(callee):
                yield _build_cause("reversed", f"The call is in the other direction: {self._consumer} calls {callee}.")
                break

    def find_blind_spots(self) -> Iterator[MissingEdgeCause]:
        for selector, verb, own_side, other_side in (
            (self._producer, "write", self.writes, self.reads),
            (self._consumer, "read", self.reads, self.writes),
        ):
            rows = self._select_rows(selector, "blind_spot")
            blind_spots = [row for row in rows if self._may_hide_access(row, verb, own_side)]
            if cause := self._suggest_declaration(blind_spots, verb, other_side):
                yield cause
            elif blind_spots:
                yield self._explain_blind_spot(blind_spots, verb)

    def describe_unrelated(self) -> MissingEdgeCause:
        written = _join_truncated(access.location.signature for access in self.writes) or "nothing"
        read = _join_truncated(access.location.signature for access in self.reads) or "nothing"
        accesses = f"{self._producer} itself writes {written}; {self._consumer} itself consumes {read}."
        sentence = f"There is no indirect path, and no locations are similar. {accesses}"
        return _build_cause("unrelated", sentence)

    def _may_hide_access(self, blind_spot: Row, verb: str, accesses: list[DataAccess]) -> bool:
        """Return whether `blind_spot` concerns what its activity does as `verb`. `accesses` are those of that kind."""
        pipeline, activity, reason, detail = blind_spot
        if reason not in _LOCATION_REASONS:
            return reason not in _NEAR_MISS_REASONS and (verb == "read" or reason not in _READ_REASONS)
        return any(
            (access.pipeline, access.activity) == (pipeline, activity)
            and detail in (access.location.signature, access.location.store.id)
            for access in accesses
        )

    def _explain_blind_spot(self, blind_spots: list[Row], verb: str) -> MissingEdgeCause:
        """Explain one of `blind_spots`. Code that is not followed is the likeliest to hide an edge."""
        code_activities = {(pipeline, activity) for pipeline, activity, _, _ in self._database.rows("runs")}
        blind_spot = min(blind_spots, key=lambda row: row[:2] not in code_activities)
        pipeline, activity, reason, _ = blind_spot
        selector = ActivitySelector(pipeline, activity)
        sentence = _describe_blind_spot(blind_spot, verb)
        for _, _, lookup_pipeline, lookup in self._select_rows(selector, "needs_rows"):
            option = f"--rows {quote(f'{lookup_pipeline}/{lookup}=rows.csv')}"
            return _build_cause("blind_spot", f"{sentence} The rows of a Lookup would resolve it.", option=option)
        for _, _, service, _ in self._select_rows(selector, "unknown_procedure"):
            option = f"--sql {quote(f'{service}=sql-directory')}" if service else "--code sql-directory"
            return _build_cause("blind_spot", f"{sentence} The procedure's definition would resolve it.", option=option)
        return _build_cause("blind_spot", f"{sentence} {BLIND_SPOT_REMEDIES.get(reason, '')}".rstrip())

    def _suggest_declaration(
        self, blind_spots: list[Row], verb: str, other_side: list[DataAccess]
    ) -> MissingEdgeCause | None:
        """Suggest a declaration if code that is not followed is named after a location that the other end accesses."""
        code = {(pipeline, activity, name) for pipeline, activity, _, name in self._database.rows("runs")}
        stems = {access: _get_name_stem(access.location) for access in other_side}
        for blind_spot in blind_spots:
            pipeline, activity, _, detail = blind_spot
            if (pipeline, activity, detail) not in code:
                continue
            code_name = f"_{_normalize_words(detail.rpartition('/')[2])}_"
            for access, stem in stems.items():
                if len(stem) >= _MIN_NAME_LENGTH and f"_{stem}_" in code_name:
                    location = access.location
                    sentence = f"{_describe_blind_spot(blind_spot, verb)} Its name suggests {location.signature}."
                    columns = pipeline, activity, location.store.service, _format_declared_name(location)
                    return self._verify_suggestion("blind_spot", sentence, _format_fact(f"declared_{verb}", *columns))
        return None

    def _verify_suggestion(self, reason: str, sentence: str, rule: str) -> MissingEdgeCause | None:
        """Run the rules with `rule` added, and return the cause only if that makes an edge."""
        try:
            trial = self._analysis.copy_with_rules([*self._analysis.rule_files, RuleFile("suggestion", rule)])
        except FlowxError:  # A store that a dataset only implies has no linked service to declare.
            return None
        kinds = [kind for _, _, _, _, kind, _ in self._select_edges(trial.database.rows("data_edge"))]
        return _build_cause(reason, sentence, rule, _get_confidence_option(trial, kinds)) if kinds else None

    def _get_store_name(self, store: Store) -> str:
        """Prefer the linked service's name, unless that also denotes other stores."""
        rows = self._database.rows("service_store")
        store_ids = {store_id for service, store_id, _ in rows if service == store.service}
        return store.service if store_ids == {store.id} else store.id

    def _select_rows(self, selector: ActivitySelector, relation: str) -> list[Row]:
        return sort_rows(row for row in self._database.rows(relation) if selector.matches_activity(*row[:2]))

    def _select_edges(self, edges: Iterable[Row]) -> list[Row]:
        return sort_rows(
            row
            for row in edges
            if self._producer.matches_activity(*row[:2]) and self._consumer.matches_activity(*row[2:4])
        )


def _build_cause(reason: str, sentence: str, rule: str | None = None, option: str | None = None) -> MissingEdgeCause:
    return MissingEdgeCause(reason=reason, sentence=sentence, rule=rule, option=option)


def _get_confidence_option(analysis: Analysis, kinds: list[str]) -> str | None:
    """Return the option that shows the strongest of `kinds`, or None if one of them is already shown."""
    database = analysis.database
    if any(kind in kinds for kind, _ in database.rows("shown_kind")):
        return None
    _, confidence = min((rank, confidence) for kind, rank, confidence in database.rows("kind") if kind in kinds)
    return f"--min-confidence {confidence}"


def _normalize_words(text: str) -> str:
    """Return the words of `text` in lower case, joined by underscores."""
    return "_".join(re.findall(r"[A-Z]?[a-z0-9]+|[A-Z0-9]+(?![a-z])", text)).lower()


def _get_name_stem(location: Location) -> str:
    """Return the words of the table's name, or of the last segment that has any, without its extension."""
    signature = location.signature.replace(PLACEHOLDER, "")
    if location.shape == "table":
        return _normalize_words(signature.rpartition(".")[2])
    stems = [_normalize_words(segment.partition(".")[0]) for segment in signature.split("/")]
    return next(filter(None, reversed(stems)), "")


def _format_declared_name(location: Location) -> str:
    """A declared path is relative to the linked service's root, and a directory is declared by its files."""
    if location.shape == "table":
        return location.signature
    path = "/".join(location.signature.split("/")[len(location.store.root) :])
    return f"{path}/*" if location.shape == "folder" else path


def _format_fact(relation: str, *values: str) -> str:
    return format_fact(relation, values) + "."


def _describe_blind_spot(blind_spot: Row, verb: str) -> str:
    pipeline, activity, reason, detail = blind_spot
    cause = BLIND_SPOT_CAUSES.get(reason, reason)
    return f"What {pipeline}/{activity} {verb}s is not fully known ({cause}: {detail})."


def _describe_access(access: DataAccess, verb: str) -> str:
    return f"{access.pipeline}/{access.activity} {verb} {access.location.signature}"


def _join_truncated(names: Iterable[str]) -> str:
    return ", ".join(truncate_list(sorted(set(names)), _MAX_NAMES))
