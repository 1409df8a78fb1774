"""One run of a notebook: its state, its Spark session, and the effects that it has had so far."""

from collections.abc import Callable, Iterable
from functools import partial

from flowx_rules.common.source_position import SourcePosition
from flowx_rules.languages.python import limits
from flowx_rules.languages.python.effects import (
    NO_REFERENCES,
    AccessKind,
    CodeTransfer,
    Effect,
    Effects,
    Reference,
    References,
)
from flowx_rules.languages.python.guards import UNCONDITIONAL, combine_options, join_values
from flowx_rules.languages.python.host import Host
from flowx_rules.languages.python.source import Cell
from flowx_rules.languages.python.state import JumpTarget, Outcome, PathEndedError, State
from flowx_rules.languages.python.values import (
    Choice,
    Column,
    DataFrame,
    Function,
    Handle,
    Instance,
    ListValue,
    Module,
    Namespace,
    Scope,
    Unknown,
    Value,
)
from flowx_rules.symbolic.slots import SLOT, has_slot, make_slot

_READ_SEARCH_DEPTH = 4


class TryBlock:
    """The body of a `try` statement that has handlers."""

    __slots__ = ("catches_lookup_errors", "first_failure", "is_short", "target")

    def __init__(self, target: JumpTarget, catches_lookup_errors: bool, is_short: bool) -> None:
        self.target = target  # Its outcomes are the paths that definitely raise.
        self.catches_lookup_errors = catches_lookup_errors  # A handler names KeyError or a related class.
        self.is_short = is_short  # The body is a few assignments, as in a probe for an optional value.
        self.first_failure: Outcome | None = None  # The state at the first operation that may raise.


class Activation:
    """The counters of the session when a function was called."""

    __slots__ = ("access_count", "arguments", "function", "is_reviewed", "merge_count")

    def __init__(self, function: Function, arguments: tuple[Value, ...], access_count: int, merge_count: int) -> None:
        self.function = function
        self.arguments = arguments
        self.access_count = access_count
        self.merge_count = merge_count
        self.is_reviewed = False


class Session(State):
    def __init__(self, host: Host, label: str, step_limit: int = limits.STEPS) -> None:
        """`label` identifies the run in the origins of its slots."""
        super().__init__(step_limit)
        self.host = host
        self.label = label
        self.effects = Effects()
        self.cell = Cell("", 0, 1, "")
        self.line = 1  # Relative to `cell`.
        self.call_stack: list[object] = []  # The active functions, modules and notebooks.
        self.activations: list[Activation] = []  # For the functions in `call_stack`.
        self.try_block: TryBlock | None = None
        self.exit_target: JumpTarget | None = None
        self.notebook_scope = self.create_module_scope()
        self.modules: dict[str, Module] = {}
        self.access_count = 0
        self.functions_by_name: dict[str, list[Function]] = {}
        self.definition_count = 0  # Of functions outside any call.
        self.function_effects: dict[Function, tuple[int, Effect]] = {}  # Each with the `definition_count` at the time.
        self.is_result_unused = False  # The call that is about to start is a statement of its own.
        # Arguments of the running notebook, as widgets return them, and of a Python file.
        self.widgets = Namespace(0)
        self.command_line: list[Value] = []
        self.environment = Namespace(0)
        self.spark_configuration = Namespace(0)
        self.spark_namespace = Namespace(0, {"catalog": "", "database": ""})
        self.temporary_views = Namespace(0)
        self.dataframe_methods = Namespace(0)  # The functions that the code adds to the DataFrame class.
        self.local_files: dict[str, References] = {}  # What was written to each path on the driver's disk.
        self._unknowns_by_slot: dict[str, Unknown] = {}
        self._cluster_settings = Unknown()

    def create_module_scope(self) -> Scope:
        return Scope(Namespace(self.time), None, [])

    def create_list(self, items: Iterable[Value] = (), *, is_exact: bool = True) -> ListValue:
        return ListValue(self.time, items, is_exact=is_exact)

    def create_dict(self, items: Value = ()) -> Namespace:
        return Namespace(self.time, items)

    def create_handle(self, kind: str, /, **state: Value) -> Handle:
        return Handle(kind, Namespace(self.time, state))

    def create_unknown(self, *inputs: Value) -> Unknown:
        """Return an unknown value that is computed from `inputs`."""
        return Unknown(self.find_reads(inputs))

    def get_slot(self, unknown: Unknown) -> str:
        if not unknown.slot:
            unknown.slot = make_slot(f"{self.label}.{len(self._unknowns_by_slot)}")
            self._unknowns_by_slot[unknown.slot] = unknown
        return unknown.slot

    def get_unknown(self, slot: str) -> Unknown:
        """Return the value that `slot` stands for. The slot may come from the pipeline."""
        if (unknown := self._unknowns_by_slot.get(slot)) is None:
            unknown = self._unknowns_by_slot[slot] = Unknown()
            unknown.slot = slot
        return unknown

    def get_cluster_setting(self, name: str) -> Value:
        """Return an environment variable or a Spark setting that the code does not set."""
        self.record_possible_failure()
        return self.narrow_value(self._cluster_settings.derive_result(name))

    def find_reads(self, values: Iterable[Value], depth: int = _READ_SEARCH_DEPTH) -> References:
        """Return the data that any of `values` was computed from."""
        reads = NO_REFERENCES
        for value in values:
            value_type = type(value)
            if value_type is str:
                if not has_slot(value):
                    continue
                value_reads = self.find_reads(map(self.get_unknown, SLOT.findall(value)))
            elif value_type is Column or value_type is DataFrame or value_type is Unknown:
                value_reads = value.reads
            elif depth and (members := _get_members(value)):
                self.add_steps(len(members) // 16)
                value_reads = self.find_reads(members, depth - 1)
            else:
                continue
            if value_reads:
                reads = reads | value_reads if reads else value_reads
        return reads

    def map_values(self, operation: Callable[..., Value], *values: Value) -> Value:
        """Apply a pure `operation` to each consistent combination of the options of `values`."""
        if Choice not in map(type, values):
            return operation(*values)
        combinations = combine_options(values)
        if combinations is None:
            return self.create_unknown(*values)
        self.add_steps(len(combinations))
        return join_values([(guard, operation(*selected)) for guard, selected in combinations])

    def branch_on_values(self, operation: Callable[..., Value], *values: Value) -> Value:
        """Like `map_values`, for an `operation` that has effects: each combination is a branch."""
        if Choice not in map(type, values):
            return operation(*values)
        combinations = combine_options(values)
        if combinations is None:
            return operation(*(self.create_unknown(value) if type(value) is Choice else value for value in values))
        self.add_steps(len(combinations))
        return self.run_branches([(guard, partial(operation, *selected)) for guard, selected in combinations])

    def record_possible_failure(self) -> None:
        """Make the handlers of the enclosing `try` reachable."""
        block = self.try_block
        if block is not None and block.first_failure is None:
            block.first_failure = Outcome(UNCONDITIONAL, self.capture_outcome(block.target.checkpoint).changes, None)

    def raise_exception(self) -> PathEndedError:
        """Continue at the handlers of the enclosing `try`, and return the exception that ends the path here."""
        return self.record_jump(self.try_block.target if self.try_block else None, is_exceptional=True)

    def fail_lookup(self, *inputs: Value) -> Unknown:
        """Handle a missing key. Unless the code expects that, the analysis is more likely wrong than the code."""
        if self.try_block is not None and self.try_block.catches_lookup_errors:
            raise self.raise_exception()
        self.record_possible_failure()
        return self.create_unknown(*inputs)

    def get_position(self) -> SourcePosition:
        return SourcePosition(self.cell.file, self.cell.first_line + self.line - 1, self.cell.number)

    def record_access(self, kind: AccessKind, reference: Reference) -> None:
        self.access_count += 1
        self.record_possible_failure()
        if (kind, reference) not in self.effects.accesses:
            self.effects.accesses[kind, reference] = self.get_position()
            self.add_steps(limits.STEPS_PER_ACCESS)

    def record_transfer(self, reads: References, write: Reference, data: object = None) -> None:
        """Record a write. `data` describes its columns."""
        self.record_access("write", write)
        self.add_steps(len(reads) // 4)
        self.effects.transfers.setdefault(CodeTransfer(reads, write, self.get_position()), []).append(data)

    def record_gap(self, cause: str) -> None:
        """Record that the code may access more than was found. `cause` must not quote a value."""
        self.effects.gaps[cause, self.get_position()] = None


class Frame:
    """One activation of a function, class body or module."""

    __slots__ = ("function", "loop_targets", "outer_names", "return_target", "scope", "session", "yielded")

    def __init__(self, session: Session, scope: Scope, function: Function | None = None) -> None:
        self.session = session
        self.scope = scope
        self.function = function
        self.return_target: JumpTarget | None = None
        self.loop_targets: tuple[JumpTarget, JumpTarget] | None = None  # For `break` and for `continue`.
        self.outer_names: dict[str, Namespace] | None = None  # Where `global` and `nonlocal` names are stored.
        self.yielded: ListValue | None = None


def _get_members(value: Value) -> list[Value] | tuple[Value, ...] | None:
    if isinstance(value, (list, tuple)):
        return value
    if type(value) is Namespace:
        return list(value.values())
    if type(value) is Choice:
        return [option.value for option in value.options]
    if type(value) is Handle:
        return list(value.state.values())
    if type(value) is Instance:
        return list(value.attributes.values())
    return None
