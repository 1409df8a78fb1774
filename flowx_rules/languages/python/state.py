"""The mutable state of a run, with an undo log, so that branches run in turn and their results are merged."""

from collections.abc import Callable, Sequence
from itertools import islice

from msgspec import Struct

from flowx_rules.languages.python import limits
from flowx_rules.languages.python.guards import TRUE, UNCONDITIONAL, join_values, unite_guards
from flowx_rules.languages.python.values import MISSING, Choice, Guard, ListValue, Namespace, Unknown, Value


class PathEndedError(Exception):
    """The current path does not continue: it returned, left a loop iteration, raised or exited."""


class StepLimitError(Exception):
    """The run took more than its limit of steps."""


class Checkpoint(Struct):
    log_length: int
    time: int


class Outcome(Struct):
    """The end of one path: what it assumed and changed since a checkpoint, and its result."""

    guard: Guard
    changes: dict[tuple[int, object], tuple[Namespace, Value]]  # By the identity of the namespace, and the key.
    value: Value


class JumpTarget:
    """Collects the paths that jump to the end of a function, loop, iteration, `try` body or notebook."""

    __slots__ = ("checkpoint", "outcomes")

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        self.outcomes: list[Outcome] = []


class State:
    def __init__(self, step_limit: int) -> None:
        self.time = 0  # A logical clock that advances at each checkpoint.
        self.remaining_steps = step_limit
        self._undo_log: list[tuple[Namespace, object, Value]] = []
        self._conditions = Namespace(0)
        self._conditional_since = 0  # The time of the latest branch that the current path depends on.
        self._jump_count = 0
        self.merge_count = 0

    def add_steps(self, count: int) -> None:
        self.remaining_steps -= count
        if self.remaining_steps < 0:
            raise StepLimitError

    def store_value(self, namespace: Namespace, key: object, value: Value) -> None:
        """Set `namespace[key]`, or delete it if `value` is MISSING."""
        self._undo_log.append((namespace, key, namespace.get(key, MISSING)))
        if value is MISSING:
            namespace.pop(key, None)
        else:
            namespace[key] = value

    def is_conditional(self, collection: ListValue) -> bool:
        """Return whether only some of the paths that can see `collection` reach the current statement."""
        return self._conditional_since > collection.created_at

    def is_feasible(self, guard: Guard) -> bool:
        conditions = self._conditions
        for condition, mask in guard.items():  # noqa: SIM110 (a generator is much slower)
            if not mask & conditions.get(condition, -1):
                return False
        return True

    def narrow_value(self, value: Value) -> Value:
        """Return `value` without the possibilities that the conditions of the current path exclude."""
        if type(value) is Choice:
            options = [option for option in value.options if self.is_feasible(option.guard)]
            if len(options) == 1:
                value = options[0].value
            elif options and len(options) < len(value.options):
                return Choice(options)
        if type(value) is Unknown and value.equalities:
            for text, condition in value.equalities.items():
                if self._conditions.get(condition) == TRUE:
                    return text
        return value

    def assume_guard(self, guard: Guard) -> None:
        conditions = self._conditions
        for condition, mask in guard.items():
            previous = conditions.get(condition, -1)
            if (remaining := previous & mask) and remaining != previous:
                self.store_value(conditions, condition, remaining)

    def create_checkpoint(self) -> Checkpoint:
        self.time += 1
        return Checkpoint(len(self._undo_log), self.time)

    def capture_outcome(self, checkpoint: Checkpoint, value: Value = None, ignored: Namespace | None = None) -> Outcome:
        """Return what the current path has assumed and changed since `checkpoint`, apart from `ignored`."""
        guard: Guard = {}
        changes = {}
        conditions = self._conditions
        entries = self._undo_log[checkpoint.log_length :]
        self.remaining_steps -= len(entries) // 8
        for namespace, key, _ in entries:
            if namespace is conditions:
                guard[key] = conditions[key]
            elif namespace is not ignored and not namespace.is_discarded:
                changes[id(namespace), key] = (namespace, namespace.get(key, MISSING))
        return Outcome(guard, changes, value)

    def find_previous_values(self, checkpoint: Checkpoint) -> list[tuple[Namespace, object, Value]]:
        """Return each entry that existed at `checkpoint` and was stored since, with its value at that time."""
        entries = reversed(self._undo_log[checkpoint.log_length :])
        earliest = {(id(namespace), key): (namespace, key, previous) for namespace, key, previous in entries}
        return [entry for entry in earliest.values() if entry[2] is not MISSING and entry[0] is not self._conditions]

    def roll_back_changes(self, checkpoint: Checkpoint) -> None:
        undo_log = self._undo_log
        for _ in range(len(undo_log) - checkpoint.log_length):
            namespace, key, previous = undo_log.pop()
            if previous is MISSING:
                namespace.pop(key, None)
            else:
                namespace[key] = previous

    def compact_log(self, checkpoint: Checkpoint) -> None:
        """Forget the changes to discarded namespaces since `checkpoint`, which must be the latest in use."""
        undo_log, start = self._undo_log, checkpoint.log_length
        if len(undo_log) > start:
            undo_log[start:] = [entry for entry in undo_log[start:] if not entry[0].is_discarded]

    def commit_changes(self, checkpoint: Checkpoint) -> None:
        """Make the changes since `checkpoint` permanent."""
        del self._undo_log[checkpoint.log_length :]

    def merge_outcomes(self, checkpoint: Checkpoint, outcomes: Sequence[Outcome]) -> Value:
        """Replace the state by the join of `outcomes`, and return the join of their results."""
        self.roll_back_changes(checkpoint)
        if len(outcomes) == 1:
            self.assume_guard(outcomes[0].guard)
            for (_, key), (namespace, value) in outcomes[0].changes.items():
                self.store_value(namespace, key, value)
            return outcomes[0].value

        self.merge_count += 1
        guards = _Selector(outcomes)
        namespaces = {address: change[0] for outcome in outcomes for address, change in outcome.changes.items()}
        self.add_steps(len(namespaces) * len(outcomes) // 2)
        for address, namespace in namespaces.items():
            if namespace.is_discarded:
                continue
            is_shared = namespace.created_at < checkpoint.time
            unchanged = (namespace, namespace.get(address[1], MISSING) if is_shared else MISSING)
            values = [outcome.changes.get(address, unchanged)[1] for outcome in outcomes]
            if is_shared and MISSING in values:
                namespace.is_exact = False
            self.store_value(namespace, address[1], guards.join_results(values))
        common_guard = outcomes[0].guard
        for outcome in outcomes[1:]:
            common_guard = unite_guards(common_guard, outcome.guard)
        self.assume_guard(common_guard)
        return guards.join_results([outcome.value for outcome in outcomes])

    def run_branches(self, branches: Sequence[tuple[Guard, Callable[[], Value]]]) -> Value:
        """Run each branch from the current state under its guard, and merge those that continue."""
        conditional_since, jump_count = self._conditional_since, self._jump_count
        checkpoint = self.create_checkpoint()
        outcomes: list[Outcome] = []
        is_only_outcome = False
        for index, (guard, run_branch) in enumerate(branches, 1):
            self.roll_back_changes(checkpoint)
            self._conditional_since = checkpoint.time
            self.assume_guard(guard)
            try:
                value = run_branch()
            except PathEndedError:
                continue
            # As after `if failed: return`, the state may already be the result.
            is_only_outcome = index == len(branches) and not outcomes
            if not is_only_outcome:
                outcomes.append(self.capture_outcome(checkpoint, value))
        # After a conditional jump, the code up to its target is conditional too.
        self._conditional_since = conditional_since if jump_count == self._jump_count else checkpoint.time
        if is_only_outcome:
            return value
        if not outcomes:
            raise PathEndedError
        return self.merge_outcomes(checkpoint, outcomes)

    def run_optionally(self, run_branch: Callable[[], Value]) -> Value:
        """Run code that may or may not run. Return the join of its result and None."""
        return self.run_branches([(UNCONDITIONAL, run_branch), (UNCONDITIONAL, lambda: None)])

    def create_target(self) -> JumpTarget:
        return JumpTarget(self.create_checkpoint())

    def record_jump(
        self,
        target: JumpTarget | None,
        value: Value = None,
        *,
        is_exceptional: bool = False,
        ignored: Namespace | None = None,
    ) -> PathEndedError:
        """Record that the current path continues at `target`, and return the exception that ends it here.

        `ignored` holds variables that do not exist at the target.
        """
        if target is not None:
            target.outcomes.append(self.capture_outcome(target.checkpoint, value, ignored))
            if not is_exceptional:
                self._jump_count += 1
        return PathEndedError()

    def run_to_target(self, target: JumpTarget, run_body: Callable[[], Value]) -> Value:
        """Run `run_body`, and merge its end with the paths that jumped to `target`."""
        conditional_since, jump_count = self._conditional_since, self._jump_count
        try:
            value = run_body()
        except PathEndedError:
            if not target.outcomes:
                raise
            own_jump_count = len(target.outcomes)
        else:
            if not target.outcomes:
                return value
            own_jump_count = len(target.outcomes)
            target.outcomes.append(self.capture_outcome(target.checkpoint, value))
        self._jump_count = max(jump_count, self._jump_count - own_jump_count)
        if self._jump_count == jump_count:
            self._conditional_since = conditional_since
        return self.merge_outcomes(target.checkpoint, target.outcomes[: limits.LOOP_ITERATIONS])


class _Selector:
    """Joins values that have one option for each outcome of a merge. Most merges never need its guards."""

    __slots__ = ("_guards", "_outcomes")

    def __init__(self, outcomes: Sequence[Outcome]) -> None:
        self._outcomes = outcomes
        self._guards: list[Guard] = []

    def join_results(self, values: list[Value]) -> Value:
        """Return the join of `values`. One is MISSING if the variable does not exist in its outcome."""
        result = MISSING
        for value in values:
            if result is MISSING:
                result = value
            elif value is not result and value is not MISSING:
                options = zip(self._guards or self._build_guards(), values, strict=True)
                return join_values([option for option in options if option[1] is not MISSING])
        return result

    def _build_guards(self) -> list[Guard]:
        condition = object()
        for index, outcome in enumerate(self._outcomes):
            # The earliest conditions of an outcome are those of the branch itself.
            guard = dict(islice(outcome.guard.items(), limits.GUARD_CONDITIONS // 2))
            guard[condition] = 1 << index
            self._guards.append(guard)
        return self._guards
