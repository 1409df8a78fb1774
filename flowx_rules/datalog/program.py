"""A checked set of rule files."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct, field

from flowx_rules import limits
from flowx_rules.common.graph import iter_postorder
from flowx_rules.datalog.checks import check_arity, check_references, check_rule
from flowx_rules.datalog.diagnostics import Diagnostic, RuleErrors, RuleFile, SourceSpan
from flowx_rules.datalog.functions import TESTS
from flowx_rules.datalog.strata import check_stratification, compute_strata
from flowx_rules.datalog.syntax import Column, Constant, ParsedFile, RelationDeclaration, Rule, Variable, iter_atoms
from flowx_rules.datalog.values import Pattern, Row
from flowx_rules.errors import FlowxError, format_suggestion
lazy from flowx_rules.datalog.parser import extract_pattern, parse_file, parse_goal


class RelationInfo(Struct):
    """The declaration, rules and facts of one relation. Its span is its `.decl`, or else its first rule or fact."""

    name: str
    columns: tuple[Column, ...]
    doc: str
    span: SourceSpan
    rules: list[Rule] = field(default_factory=list)
    facts: dict[Row, Rule] = field(default_factory=dict)
    is_declared: bool = False
    is_public: bool = False

    @property
    def file(self) -> str:
        return self.span.file

    @property
    def line(self) -> int:
        return self.span.line

    @property
    def has_rules(self) -> bool:
        return bool(self.rules)


class Program:
    """Relations and the rules that derive them. Made by `load_program`."""

    def __init__(self, relations: dict[str, RelationInfo], rules: Sequence[Rule]) -> None:
        self.relations: Mapping[str, RelationInfo] = relations
        self.rules = tuple(rules)
        self.signatures = {
            name: [column.name for column in relation_info.columns] for name, relation_info in relations.items()
        }
        self.reads = {
            name: [
                atom.name for rule in relation_info.rules for atom, _ in iter_atoms(rule.body) if atom.name in relations
            ]
            for name, relation_info in relations.items()
        }
        self.strata = compute_strata(self.reads)

    def get_relation(self, name: str) -> RelationInfo:
        if name not in self.relations:
            raise FlowxError(f"unknown relation `{name}`{format_suggestion(name, self.relations)}")
        return self.relations[name]

    def find_dependencies(self, relation: str) -> set[str]:
        """Return every relation that this one depends on; itself only if it is recursive."""
        return set(iter_postorder(self.reads, self.reads[self.get_relation(relation).name]))

    def parse_goal(self, text: str) -> Rule:
        goal = parse_goal(text)
        if diagnostics := list(check_rule(goal, self.signatures)):
            raise RuleErrors(diagnostics)
        return goal

    def parse_pattern(self, text: str) -> tuple[str, Pattern]:
        """Read one atom such as `edge("a", _)` as its relation and its values, with None for `_`."""
        goal = self.parse_goal(text)
        name, pattern = extract_pattern(goal)
        if name in TESTS:
            raise goal.build_error(f"`{name}` is a built-in test, not a relation")
        return name, pattern


def load_program(files: Sequence[RuleFile], checked: Mapping[RuleFile, ParsedFile] = frozendict()) -> Program:
    """Parse and check `files`, and raise RuleErrors with the diagnostics of all of them.

    `checked` holds files that have been loaded before. Only their references to other relations are checked again.
    """
    parsed = [checked.get(file) or parse_file(file) for file in files]
    diagnostics = [diagnostic for file in parsed for diagnostic in file.diagnostics]
    unparsed_names = {name for file in parsed for name in file.unparsed_names}
    statements = [rule for file in parsed for rule in file.rules]

    relations: dict[str, RelationInfo] = {}
    for file in parsed:
        for declaration in file.declarations:
            diagnostics += _add_declaration(relations, declaration)
    for rule in statements:
        diagnostics += _add_rule(relations, rule)
    for relation_info in relations.values():
        diagnostics += _check_relation(relation_info)

    program = Program(relations, [rule for rule in statements if not rule.is_fact])
    for rule in program.rules:
        check = check_references if rule.span.source in checked else check_rule
        diagnostics += check(rule, program.signatures, unparsed_names)
    diagnostics += check_stratification(program.rules, program.reads, program.strata)

    if diagnostics:
        order = {file.name: position for position, file in enumerate(files)}
        raise RuleErrors(
            sorted(diagnostics, key=lambda diagnostic: (order[diagnostic.span.file], diagnostic.span.start))
        )
    return program


def _add_declaration(relations: dict[str, RelationInfo], declaration: RelationDeclaration) -> Iterator[Diagnostic]:
    name, columns, span = declaration.name, declaration.columns, declaration.span
    first = relations.setdefault(name, RelationInfo(name, columns, declaration.doc, span, is_declared=True))
    first.is_public = first.is_public or declaration.is_public
    if first.columns != columns:
        help = f"{first.span} has `{' '.join(first.span.text.split())}`; remove one, or rename the relation"
        yield Diagnostic(span, f"`{name}` is already declared with other columns", help)


def _add_rule(relations: dict[str, RelationInfo], rule: Rule) -> Iterator[Diagnostic]:
    name, arguments = rule.head.name, rule.head.arguments
    if name not in relations:
        columns = [
            Column(argument.name if isinstance(argument, Variable) else f"Column{number}")
            for number, argument in enumerate(arguments, 1)
        ]
        relations[name] = RelationInfo(name, tuple(columns), rule.doc, rule.span)
    relation_info = relations[name]
    relation_info.doc = relation_info.doc or ("" if relation_info.rules or relation_info.facts else rule.doc)
    if rule.is_fact:
        relation_info.facts.setdefault(tuple(term.value for term in arguments if isinstance(term, Constant)), rule)
    else:
        relation_info.rules.append(rule)
    yield from check_arity(rule, rule.head, [column.name for column in relation_info.columns])


def _check_relation(relation_info: RelationInfo) -> Iterator[Diagnostic]:
    if relation_info.name in TESTS:
        yield Diagnostic(
            relation_info.span, f"`{relation_info.name}` is a built-in test", "give the relation another name"
        )
    if len(relation_info.columns) > limits.RELATION_COLUMNS:
        yield Diagnostic(
            relation_info.span, f"`{relation_info.name}` has more than the limit of {limits.RELATION_COLUMNS} columns"
        )
