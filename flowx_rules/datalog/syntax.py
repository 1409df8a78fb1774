"""The syntax tree of the rule language. A node's `start` and `end` are offsets within its statement."""

from collections.abc import Iterator

from msgspec import Struct

from flowx_rules.datalog.diagnostics import Diagnostic, RuleErrors, SourceSpan
from flowx_rules.datalog.values import Value


class Variable(Struct, frozen=True):
    name: str
    start: int
    end: int


class Constant(Struct, frozen=True):
    value: Value
    start: int
    end: int


class Call(Struct, frozen=True):
    """A function or an arithmetic operator, applied."""

    name: str
    arguments: tuple[Term, ...]
    start: int
    end: int
    depth: int


type Term = Variable | Constant | Call


class Atom(Struct, frozen=True):
    """A relation or a built-in test, applied."""

    name: str
    arguments: tuple[Term, ...]
    start: int
    end: int
    negated: bool = False


class Comparison(Struct, frozen=True):
    operator: str
    left: Term
    right: Term


class Aggregate(Struct, frozen=True):
    """`left operator function value : { body }`; `count` takes no value."""

    operator: str
    left: Term
    function: str
    value: Term | None
    body: tuple[Condition, ...]
    start: int
    end: int


type Condition = Atom | Comparison | Aggregate


class Column(Struct, frozen=True):
    name: str
    type: str = ""


class RelationDeclaration(Struct, frozen=True):
    name: str
    columns: tuple[Column, ...]
    span: SourceSpan
    doc: str

    @property
    def is_public(self) -> bool:
        return self.span.text.startswith(".public")


class Rule(Struct, frozen=True, eq=False):
    """A rule, or a fact written in a rule file."""

    head: Atom
    body: tuple[Condition, ...]
    span: SourceSpan
    doc: str = ""

    @property
    def file(self) -> str:
        return self.span.file

    @property
    def line(self) -> int:
        return self.span.line

    @property
    def text(self) -> str:
        return self.span.text

    @property
    def is_fact(self) -> bool:
        return not self.body and all(isinstance(argument, Constant) for argument in self.head.arguments)

    def build_diagnostic(self, node: Term | Atom | Aggregate, message: str, help: str = "") -> Diagnostic:
        return Diagnostic(self.span.get_subspan(node.start, node.end), message, help)

    def build_error(self, message: str, help: str = "") -> RuleErrors:
        """Return an error to raise, which points at this rule's head."""
        return RuleErrors([self.build_diagnostic(self.head, message, help)])

    def __repr__(self) -> str:
        return f"<rule for {self.head.name} at {self.span}>"


class ParsedFile(Struct, frozen=True):
    declarations: list[RelationDeclaration]
    rules: list[Rule]
    diagnostics: list[Diagnostic]
    # Relations that the unparsable statements seem to define: a use of one is no further error.
    unparsed_names: set[str]


def iter_subterms(node: Term | Condition, *, enter_braces: bool = True) -> Iterator[Term]:
    """Yield every term of a node, in written order."""
    if isinstance(node, (Variable, Constant, Call)):
        yield node
    for child in _get_children(node, enter_braces):
        yield from iter_subterms(child, enter_braces=enter_braces)


def list_variables(*nodes: Term | Condition, enter_braces: bool = True) -> list[Variable]:
    return [
        term for node in nodes for term in iter_subterms(node, enter_braces=enter_braces) if isinstance(term, Variable)
    ]


def iter_atoms(body: tuple[Condition, ...]) -> Iterator[tuple[Atom, Aggregate | None]]:
    """Yield every atom of a body, with the aggregate that encloses it."""
    for condition in body:
        if isinstance(condition, Atom):
            yield condition, None
        elif isinstance(condition, Aggregate):
            yield from ((atom, condition) for atom, _ in iter_atoms(condition.body))


def _get_children(node: Term | Condition, enter_braces: bool) -> tuple[Term | Condition, ...]:
    if isinstance(node, (Variable, Constant)):
        return ()
    if isinstance(node, (Atom, Call)):
        return node.arguments
    if isinstance(node, Comparison):
        return node.left, node.right
    if not enter_braces:
        return (node.left,)
    return (node.left, *node.body) if node.value is None else (node.left, node.value, *node.body)
