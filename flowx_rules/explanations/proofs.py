"""Formats proofs: the deciding steps as sentences, with the routine steps between them collapsed."""

from functools import cache

from msgspec.structs import replace

from flowx_rules.analysis import Analysis
from flowx_rules.common.formatting import escape_line
from flowx_rules.common.json_access import Json
from flowx_rules.datalog import Proof, Row, list_proof_steps, parse_file, render_proof
from flowx_rules.explanations.provenance import ACCESS_RELATIONS, Provenance
from flowx_rules.rule_loader import read_built_in_rules

# A step of a built-in rule is shown only if its relation has a template here. A field is a column index.
STEP_TEMPLATES = frozendict(
    {
        "writes": "{0}/{1} writes {2}",
        "writes_bound": "{0}/{1} writes {2}",
        "reads": "{0}/{1} consumes {2}",
        "reads_bound": "{0}/{1} consumes {2}",
        "calls": "{0}/{1} calls {2}",
        "starts": "trigger {0} starts {1}",
        "match": "they match as {0}",
        "bound_match": "they match as {0}",
        "same_canonical_path": "both have the same name in the same store",
        "covers": "the read covers the written files",
        "bound_refs_match": "each run-time value has the same origin at both ends",
        "signatures_match": "both names have the same signature",
        "matches_under_defaults": "they match under default parameters",
        "may_unify": "some run-time values would make them equal",
        "preserves_file_name": "the Copy keeps its source's file names, and one may be the name that is read",
        "static_location": "{0} has no run-time value",
        "has_literal_anchor": "{0} has enough literal text to match on",
        "assumed": "{0} depends on default parameters",
        "fires_trigger": "writing {0} fires trigger {1}",
        "named_by_event": "{2}/{3} takes its {1} from that event",
        "storage_event": "trigger {0} watches {3}",
        "no suppress": "no suppress fact removes the edge",
    }
)
# Below this step, any activity at a location is a witness, and it need not be an end of the edge.
_LOCATION_MATCH_RELATION = "location_match"
_MAX_PROOF_DEPTH = 40


def build_proof_json(analysis: Analysis, relation: str, row: Row) -> list[Json]:
    provenance = Provenance(analysis)
    return list_proof_steps(_build_annotated_proof(analysis, provenance, relation, row), provenance.get_file)


def format_proof(analysis: Analysis, relation: str, row: Row, full: bool = False) -> list[str]:
    """Return the proof tree of `row`, which must hold. With `full`, show every step as a fact."""
    provenance = Provenance(analysis)
    proof = _build_annotated_proof(analysis, provenance, relation, row)
    if not full:
        proof = replace(proof, premises=_ProofCollapser(provenance).collapse_premises(proof))
    return render_proof(proof, provenance.get_file, _MAX_PROOF_DEPTH).split("\n")


def _build_annotated_proof(analysis: Analysis, provenance: Provenance, relation: str, row: Row) -> Proof:
    proof = analysis.database.prove(relation, row)
    if proof is None:
        raise ValueError(f"{relation} has no row {row}")
    pending, visited = [proof], {proof}
    while pending:
        node = pending.pop()
        # A built-in rule only classifies an access, so the access is cited like a recorded one.
        if node.relation in ACCESS_RELATIONS and node.kind == "derived" and not _is_user_rule(node):
            node.kind, node.rule, node.premises = "supplied", None, []
        if node.kind == "supplied":
            node.notes = provenance.get_notes(node.relation, node.row)
        pending += set(node.premises) - visited
        visited.update(node.premises)
    return proof


@cache
def _get_built_in_rule_texts() -> set[str]:
    """Rules are identified by their text, so that a rule that a user edits in a copied file is never collapsed."""
    return {rule.text for file in read_built_in_rules().values() for rule in parse_file(file).rules}


def _is_user_rule(node: Proof) -> bool:
    return node.rule is not None and node.rule.text not in _get_built_in_rule_texts()


class _ProofCollapser:
    def __init__(self, provenance: Provenance) -> None:
        self._provenance = provenance
        self._emitted_texts: set[str] = set()
        # A node whose accesses were hidden under a location match is expanded again outside of one.
        self._expanded: set[tuple[Proof, bool]] = set()

    def collapse_premises(self, root: Proof) -> list[Proof]:
        """Return the premises to show, accesses first. A proof in which no step has a template stays as it is."""
        premises = self._collapse_children(root, _is_user_rule(root), in_location_match=False, depth=0)
        return sorted(premises, key=lambda node: node.relation not in ACCESS_RELATIONS) or root.premises

    def _collapse_children(self, parent: Proof, keep_all: bool, in_location_match: bool, depth: int) -> list[Proof]:
        """With `keep_all`, as under a user's rule, every premise of `parent` is shown as a fact."""
        if depth >= _MAX_PROOF_DEPTH:
            return parent.premises
        if depth > 0 and parent.relation == _LOCATION_MATCH_RELATION:
            in_location_match = True
        collapsed = []
        for node in parent.premises:
            if keep_all or _is_user_rule(node):
                text = node.text
            elif node.kind == "aggregate" or (in_location_match and node.relation in ACCESS_RELATIONS):
                continue
            else:
                text = self._format_step(node)
            if text in self._emitted_texts and not keep_all:
                continue
            children = self._expand_node(node, in_location_match, depth + 1)
            if text:
                self._emitted_texts.add(text)
                collapsed.append(replace(node, text=text, premises=children))
            else:
                collapsed += children
        return collapsed

    def _expand_node(self, node: Proof, in_location_match: bool, depth: int) -> list[Proof]:
        """Return the collapsed premises of `node`, or none if they have been shown before."""
        if (node, in_location_match) in self._expanded:
            return []
        self._expanded.add((node, in_location_match))
        keep_all = _is_user_rule(node) or node.kind == "aggregate"
        return self._collapse_children(node, keep_all, in_location_match, depth)

    def _format_step(self, node: Proof) -> str:
        """Return the sentence for `node`, or "" if it is a routine step."""
        template = STEP_TEMPLATES.get(f"no {node.relation}" if node.kind == "absent" else node.relation)
        if template is None:
            return ""
        return escape_line(template.format(*(self._format_value(value, node.relation) for value in node.row)))

    def _format_value(self, value: object, relation: str) -> object:
        location = self._provenance.get_location(value)
        if location is None:
            return value
        return f"{location.signature} in {location.store.id}" if relation in ACCESS_RELATIONS else location.signature
