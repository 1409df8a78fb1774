"""Finds mistyped names that are valid, but leave a goal without rows or a fact without effect."""

from collections.abc import Iterator

from flowx_rules.analysis import Analysis
from flowx_rules.datalog import Program, format_value
from flowx_rules.datalog.syntax import Constant, iter_atoms
from flowx_rules.errors import find_nearest_name


def find_mistyped_values(analysis: Analysis, goal: str) -> Iterator[str]:
    """Yield a suggestion for each string in `goal` that is absent from its column but similar to a value there."""
    program = analysis.program
    for atom, _ in iter_atoms(program.parse_goal(goal).body):
        if atom.name not in program.relations:
            continue
        for position, term in enumerate(atom.arguments):
            if isinstance(term, Constant) and isinstance(term.value, str):
                values = {str(row[position]) for row in analysis.database.rows(atom.name)}
                if term.value not in values and (match := find_nearest_name(term.value, values)):
                    column = f"{program.signatures[atom.name][position]} of {atom.name}"
                    yield f"no {column} is {format_value(term.value)}; did you mean {format_value(match)}?"


def find_mistyped_relations(program: Program) -> Iterator[str]:
    """Yield a warning for each undeclared relation that no rule reads, if a declared relation has a similar name."""
    read = {name for names in program.reads.values() for name in names}
    declared = {name: relation for name, relation in program.relations.items() if relation.is_declared}
    for name in sorted(program.relations.keys() - declared.keys() - read):
        relation = program.relations[name]
        same_arity = (other for other in declared if len(declared[other].columns) == len(relation.columns))
        if match := find_nearest_name(name, (other for other in same_arity if abs(len(other) - len(name)) <= 2)):
            yield f"{relation.span}: `{name}` is a new relation that no rule reads; did you mean `{match}`?"
