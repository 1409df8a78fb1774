"""Proofs and why-not answers as plain text, and proofs as JSON."""

from collections.abc import Callable, Sequence
from typing import Any

from flowx_rules.datalog.proofs import Proof
from flowx_rules.datalog.values import Row, format_fact
from flowx_rules.datalog.why_not import RuleAttempt, WhyNot

# Returns the source position of a supplied fact, such as "pipeline/Daily.json:8".
type Cite = Callable[[str, Row], str | None]

_WIDEST_ALIGNED = 90


def _omit_citation(relation: str, row: Row) -> None:
    return None


def render_proof(proof: Proof, cite: Cite = _omit_citation, depth: int = 6) -> str:
    """Draw the tree down to `depth` levels of premises, explaining each fact once."""
    source = _format_source(proof, cite)
    if proof.kind != "derived":
        heading = f"is a {proof.kind} fact{': ' if source else ''}{source}"
        return "\n".join([heading, *(f"  {note}" for note in proof.notes)])

    lines: list[tuple[str, str]] = []
    explained: set[Proof] = set()
    is_cut = False
    pending = _prefix_branches(proof.premises, "", 1)
    while pending:
        node, branch, indent, level = pending.pop()
        mark = ""
        if node in explained:
            mark = " (see above)"
        elif node.premises and level >= depth:
            mark, is_cut = " …", True
        elif node.premises:
            explained.add(node)
            pending += _prefix_branches(node.premises, indent, level + 1)
        lines.append((branch + node.text + mark, _format_source(node, cite)))
        if not mark:
            lines += [(f"{indent}  {note}", "") for note in node.notes]
    footer = [f"… marks a step cut off at depth {depth}; ask why that fact holds to see the rest"] if is_cut else []
    return "\n".join([f"holds {source}", *_align_lines(lines), *footer])


def list_proof_steps(proof: Proof, cite: Cite = _omit_citation) -> list[dict[str, Any]]:
    """List each node once, the conclusion first. `premises` are positions in the list, so any height fits in JSON."""
    nodes, positions = [proof], {proof: 0}
    for node in nodes:
        for premise in node.premises:
            if positions.setdefault(premise, len(nodes)) == len(nodes):
                nodes.append(premise)
    return [
        {
            "kind": node.kind,
            "text": node.text,
            "relation": node.relation or None,
            "row": list(node.row),
            "source": _format_source(node, cite).removeprefix("by ") or None,
            "notes": node.notes,
            "premises": [positions[premise] for premise in node.premises],
        }
        for node in nodes
    ]


def render_why_not(answer: WhyNot, cite: Cite = _omit_citation) -> str:
    if answer.holds is not None:
        return f"it holds: {format_fact(answer.relation, answer.holds)}"
    if answer.attempts:
        return "\n\n".join(_render_attempt(attempt, cite) for attempt in answer.attempts)
    lines = [(f"no rule can give {format_fact(answer.relation, answer.pattern)}, and it is not a given fact", "")]
    if answer.nearest:
        lines.append((f"nearest: {answer.nearest.text}", _format_source(answer.nearest, cite)))
    return "\n".join(_align_lines(lines))


def _render_attempt(attempt: RuleAttempt, cite: Cite) -> str:
    rule, failure = attempt.rule, attempt.failure
    where = f"condition {attempt.position} of {len(rule.body)}" if attempt.position else "its head"
    limit_note = "" if attempt.is_exhaustive else " (the search was cut short; give more values to narrow it)"
    lines = [(f"├─ ok       {text}", "") for text in attempt.held]
    lines.append((f"└─ {failure.kind:8} {failure.text}", ""))
    if failure.fact:
        label = "nearest" if failure.kind == "missing" else "present"
        lines.append((f"   {label}: {failure.fact.text}", _format_source(failure.fact, cite)))
    return "\n".join([f"{rule.span} stops at {where}{limit_note}", *_align_lines(lines)])


def _prefix_branches(nodes: Sequence[Proof], indent: str, level: int) -> list[tuple[Proof, str, str, int]]:
    """Return each node with its own prefix and that of its premises, last first, ready for a stack."""
    return [
        (node, indent + ("├─ " if from_end else "└─ "), indent + ("│  " if from_end else "   "), level)
        for from_end, node in enumerate(reversed(nodes))
    ]


def _format_source(node: Proof, cite: Cite) -> str:
    if node.rule:
        return f"by {node.rule.span}" if node.kind == "derived" else str(node.rule.span)
    return (cite(node.relation, node.row) or "") if node.kind == "supplied" else ""


def _align_lines(lines: Sequence[tuple[str, str]]) -> list[str]:
    width = max((len(text) for text, note in lines if note and len(text) <= _WIDEST_ALIGNED), default=0)
    return [f"{text:{width}}  {note}" if note else text for text, note in lines]
