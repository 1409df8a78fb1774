"""Applies the statements of scripts and routines to a seed database, following their control flow."""

import re
from collections.abc import Callable, Collection, Sequence
from enum import Enum, auto
from functools import partial
from itertools import pairwise

from msgspec.structs import replace
from sqlglot import exp

from flowx_rules.languages.sql.blocks import (
    Block,
    Conditional,
    Loop,
    Statement,
    TryCatch,
    list_statements,
    parse_blocks,
)
from flowx_rules.languages.sql.calls import Argument, parse_arguments
from flowx_rules.languages.sql.catalog import SqlCatalog
from flowx_rules.languages.sql.definitions import Definition, ObjectKind
from flowx_rules.languages.sql.effects import SqlSyntaxError
from flowx_rules.languages.sql.names import parse_word_set
from flowx_rules.languages.sql.source import SourceText
from flowx_rules.languages.sql.tokens import Cursor, Token, split_tokens, take_until
from flowx_rules.loaders import limits
from flowx_rules.loaders.seeds.functions import call_function
from flowx_rules.loaders.seeds.logic import UNDECIDED, Cell, convert_to_truth, merge_cells
from flowx_rules.loaders.seeds.results import UNKNOWN_RESULT, SeedBudget, SeedLimitError, UnsupportedSqlError
from flowx_rules.loaders.seeds.schema import NOT_LITERAL, find_verb, get_name, parse_literal
from flowx_rules.loaders.seeds.session import SeedFrame, SeedSession, get_text
from flowx_rules.loaders.seeds.syntax import StatementParser
from flowx_rules.loaders.seeds.table_statements import TABLE_VERBS, TableStatements
from flowx_rules.symbolic.slots import is_slot, make_derived_slot

_SYSTEM_CATALOG = re.compile(r"\b(?:(?:sys|information_schema)\]?\.|(?:object_id|col_length)\s*\()", re.IGNORECASE)
_CONTROL_VERBS = parse_word_set("SET DECLARE SELECT FETCH EXEC EXECUTE CALL RETURN THROW BREAK CONTINUE")


class _Jump(Enum):
    RETURN = auto()
    BREAK = auto()
    CONTINUE = auto()


class SeedExecutor:
    """Fills the tables whose last name part is in `needed_names`, skipping procedures that are not `is_relevant`."""

    def __init__(
        self,
        catalog: SqlCatalog,
        parser: StatementParser,
        seeded_names: Collection[str],
        needed_names: Collection[str],
        is_relevant: Callable[[Definition], bool],
        budget: SeedBudget,
    ) -> None:
        self.session = SeedSession(catalog, parser, seeded_names, self._call_function, budget)
        self.tables = TableStatements(self.session, needed_names)
        self.limit_error: SeedLimitError | None = None  # SQLite discards an exception from a user-defined function.
        self._is_relevant = is_relevant
        self._budget = budget
        self._depth = 0

    def execute_block(self, block: Block, frame: SeedFrame) -> _Jump | None:
        for node in block:
            self._count_statement()
            match node:
                case Conditional() | Loop() if self.session.is_deploying and not self._can_have_effect(node):
                    continue
                case Conditional():
                    jump = self._execute_conditional(node, frame)
                case Loop():
                    jump = self._execute_loop(node, frame)
                case TryCatch():
                    jump = self.execute_block(node.body, frame)
                case _:
                    jump = self._execute_statement(node, frame)
            if jump:
                return jump
        return None

    def call_routine(self, definition: Definition, arguments: dict[str, Cell], caller: SeedFrame) -> SeedFrame:
        """Run the body of `definition`, with `arguments` keyed by upper-case parameter name. Return its frame."""
        frame = SeedFrame(definition.statement.source, definition.name, is_conditional=caller.is_conditional)
        if definition.routine.unresolved or definition.routine.has_labels:
            raise UnsupportedSqlError("the routine's body cannot be followed")
        for parameter in definition.routine.parameters:
            if parameter.name in arguments:
                frame.set_variable(parameter.name, arguments[parameter.name])
            elif parameter.default:
                frame.set_variable(parameter.name, self.session.evaluate_expression(parameter.default, frame))
        self._execute_nested(definition.routine.body, frame)
        caller.result_sets += frame.result_sets
        return frame

    def _can_have_effect(self, node: Conditional | Loop) -> bool:
        """Return whether `node` can change a variable, the control flow or a table that is being filled."""
        return any(
            statement.verb in _CONTROL_VERBS or self.tables.mentions_writable_table(statement)
            for statement in list_statements((node,))
            if statement.verb not in ("IF", "WHILE")
        )

    def _count_statement(self) -> None:
        self._budget.statement_count += 1
        if self._budget.statement_count > limits.SEED_STATEMENTS:
            self.limit_error = SeedLimitError(f"the scripts exceed the limit of {limits.SEED_STATEMENTS:,} statements")
        if self.limit_error:
            raise self.limit_error

    def _execute_nested(self, block: Block, frame: SeedFrame) -> None:
        if self._depth >= limits.SEED_NESTING:
            raise SeedLimitError(f"calls nest deeper than the limit of {limits.SEED_NESTING}")
        self._depth += 1
        try:
            self.execute_block(block, frame)
        finally:
            self._depth -= 1

    def _evaluate_condition(self, condition: Statement | None, frame: SeedFrame) -> float | None:
        if condition is None:
            return 1
        if _SYSTEM_CATALOG.search(condition.text):  # Deployment scripts have many such guards.
            return UNDECIDED
        # IF and WHILE come first, and THEN may come last.
        tokens = condition.tokens[1:-1] if condition.tokens[-1].word == "THEN" else condition.tokens[1:]
        return convert_to_truth(self.session.evaluate_condition(tokens, frame))

    def _execute_conditional(self, conditional: Conditional, frame: SeedFrame) -> _Jump | None:
        feasible_bodies: list[Block] = []
        for condition, body in conditional.branches:
            truth = self._evaluate_condition(condition, frame)
            if truth and truth != UNDECIDED:
                break
            if truth:
                feasible_bodies.append(body)
        else:
            body = ()
        if not feasible_bodies:
            return self.execute_block(body, frame)
        return self._execute_alternatives([*feasible_bodies, body], frame)

    def _execute_alternatives(self, bodies: Sequence[Block], frame: SeedFrame) -> _Jump | None:
        """Run each of `bodies`, of which only one really runs, and merge their variables into `frame`."""
        branches = [replace(frame, variables=dict(frame.variables), is_conditional=True) for _ in bodies]
        jumps = [self.execute_block(body, branch) for body, branch in zip(bodies, branches, strict=True)]
        remaining = [branch for branch, jump in zip(branches, jumps, strict=True) if jump is not _Jump.RETURN]
        for name in {*branch.variables for branch in remaining}:
            frame.variables[name] = merge_cells(branch.get_variable(name) for branch in remaining)
        return None if remaining else _Jump.RETURN

    def _execute_loop(self, loop: Loop, frame: SeedFrame) -> _Jump | None:
        while truth := self._evaluate_condition(loop.condition, frame):
            self._count_statement()
            if truth == UNDECIDED:
                # The second pass sees a slot in each variable that the body changes, and stands for all later passes.
                self._execute_alternatives([loop.body, ()], frame)
                return self._execute_alternatives([loop.body, ()], frame)
            jump = self.execute_block(loop.body, frame)
            if jump in (_Jump.RETURN, _Jump.BREAK):
                return jump if jump is _Jump.RETURN else None
        return None

    def _execute_statement(self, statement: Statement, frame: SeedFrame) -> _Jump | None:
        verb, _ = find_verb(statement.tokens)
        match verb:
            case "RETURN" | "THROW":
                if verb == "RETURN" and len(statement.tokens) > 1:
                    frame.return_values.append(self.session.evaluate_expression(statement.tokens[1:], frame))
                return _Jump.RETURN
            case "BREAK" | "CONTINUE":
                return _Jump[verb]
            case "DECLARE":
                self._declare_variables(statement.tokens[1:], frame)
            case "SET" if statement.second_word.startswith("@"):
                self._assign_variable(statement.tokens[1:], frame)
            case "SELECT":
                self._execute_select(statement, frame)
            case "EXEC" | "EXECUTE" | "CALL":
                self._execute_call(statement, 1, frame)
            case "INSERT" if (cursor := Cursor(statement.tokens)).seek_word("EXEC", "EXECUTE"):
                callee_frame = replace(frame, result_sets=[])
                self._execute_call(statement, cursor.index, callee_frame)
                self.tables.insert_results(statement, callee_frame.result_sets, frame)
            case "USE" if statement.second_word != "CATALOG" and statement.tokens[-1].name:
                frame.spark_schema = statement.tokens[-1].name[-1]
            case "FETCH":
                self._invalidate_variables(statement, frame)
            case _ if verb in TABLE_VERBS:
                self.tables.execute_statement(statement, frame)
        return None

    def _invalidate_variables(self, statement: Statement, frame: SeedFrame) -> None:
        """Make unknown each variable that the unevaluated `statement` may assign."""
        cursor = Cursor(statement.tokens)
        while cursor:
            token = cursor.consume_token()
            is_assigned = statement.verb == "FETCH" or cursor.peek_token().word in ("=", "+", "+=", "OUT", "OUTPUT")
            if token.is_variable and is_assigned:
                frame.variables[token.word] = make_derived_slot("statement", statement.text, token.word)

    def _declare_variables(self, tokens: Sequence[Token], frame: SeedFrame) -> None:
        for declaration in split_tokens(tokens, (",",)):
            cursor = Cursor(declaration)
            name = cursor.consume_token()
            cursor.skip_words(("AS",))
            if not name.is_variable:
                continue
            if cursor.accept_word("TABLE"):
                self.session.define_table(
                    self.session.get_table(get_name(name), frame), cursor.peek_token().children, frame.source
                )
            elif cursor.seek_word("="):
                frame.set_variable(name.word, self.session.evaluate_expression(cursor.get_remaining(), frame))
            else:
                frame.variables[name.word] = None

    def _assign_variable(self, tokens: Sequence[Token], frame: SeedFrame) -> None:
        cursor = Cursor(tokens)
        name = cursor.consume_token().word
        operator = cursor.consume_token().word
        if operator != "=":
            cursor.accept_word("=")
        value = self.session.evaluate_expression(cursor.get_remaining(), frame)
        if operator != "=":
            function = {"+": "add", "-": "sub"}.get(operator[:1], "assignment")
            value = call_function(function, frame.get_variable(name), value)
        frame.set_variable(name, value)

    def _execute_select(self, statement: Statement, frame: SeedFrame) -> None:
        select_list = take_until(statement.tokens, ("FROM", "WHERE", "CASE"))
        has_variable_target = any(
            left.is_variable and right.word in ("=", "+=") for left, right in pairwise(select_list)
        )
        has_table_target = any(token.word == "INTO" for token in statement.tokens)
        if self.session.is_deploying and not has_variable_target and not has_table_target:
            return
        try:
            if has_table_target:
                self.tables.execute_select_into(statement, frame)
            elif has_variable_target:
                self._assign_from_query(statement.text, frame)
            else:
                parse_query = partial(self.session.parser.parse_statement, statement.text)
                frame.result_sets.append(self.session.run_query(statement.text, parse_query, frame))
        except UnsupportedSqlError:
            self._invalidate_variables(statement, frame)
            if not has_variable_target and not has_table_target:
                frame.result_sets.append(UNKNOWN_RESULT)

    def _assign_from_query(self, text: str, frame: SeedFrame) -> None:
        """Apply `SELECT @a = x, @b = y FROM ...`."""
        query = self.session.parser.parse_statement(text).copy()
        assignments = query.expressions
        if not all(isinstance(item, exp.EQ) and isinstance(item.this, exp.Parameter) for item in assignments):
            raise UnsupportedSqlError("not a list of assignments")
        names = [f"@{assignment.this.name}".upper() for assignment in assignments]
        query.set("expressions", [assignment.expression for assignment in assignments])
        _, rows, is_superset = self.session.run_query(text, query.copy, frame)
        referenced_names = {f"@{parameter.name}".upper() for parameter in query.find_all(exp.Parameter)}
        if (len(rows) > 1 or is_superset) and not referenced_names.isdisjoint(names):
            raise UnsupportedSqlError("a variable accumulates over the rows")
        for name, cells in zip(names, zip(*rows, strict=True), strict=False):
            frame.set_variable(name, merge_cells(cells))

    def _execute_call(self, statement: Statement, start_index: int, frame: SeedFrame) -> None:
        """Run the call whose tokens start at `start_index`, after the keyword EXEC."""
        cursor = Cursor(statement.tokens, start_index)
        if cursor.peek_token(1).word == "=":  # `EXEC @status = procedure`
            frame.variables[cursor.consume_token().word] = make_derived_slot("status", statement.text)
            cursor.consume_token()
        target = cursor.consume_token()
        arguments = parse_arguments(cursor.get_remaining())
        outputs: dict[str, Cell] = {}
        try:
            if target.is_group:
                self._execute_dynamic_sql(self.session.evaluate_expression([target], frame), {}, frame)
            elif target.name[-1:] == ("sp_executesql",) and arguments:
                text = self._evaluate_argument(arguments[0], frame)
                values = {argument.name: self._evaluate_argument(argument, frame) for argument in arguments[2:]}
                outputs = self._execute_dynamic_sql(text, values, frame)
            else:
                arguments, outputs = self._call_procedure(target.name, arguments, frame)
        except UnsupportedSqlError:
            frame.result_sets.append(UNKNOWN_RESULT)
        for argument in arguments:
            if argument.is_output and argument.tokens:
                unknown_output = make_derived_slot("output", statement.text, argument.name)
                frame.variables[argument.tokens[0].word] = outputs.get(argument.name, unknown_output)

    def _call_procedure(
        self, name: Sequence[str], arguments: list[Argument], frame: SeedFrame
    ) -> tuple[list[Argument], dict[str, Cell]]:
        """Return `arguments`, each with its parameter's name, and the procedure's final variables."""
        definition = self.session.find_definition(name, {ObjectKind.PROCEDURE}, frame)
        if definition is None or (self.session.is_deploying and not self._is_relevant(definition)):
            return arguments, {}
        parameter_names = [parameter.name for parameter in definition.routine.parameters]
        arguments = [
            argument._replace(name=argument.name or "".join(parameter_names[index : index + 1]))
            for index, argument in enumerate(arguments)
        ]
        values = {
            argument.name: self._evaluate_argument(argument, frame)
            for argument in arguments
            if Cursor(argument.tokens).peek_token().word != "DEFAULT"
        }
        try:
            return arguments, self.call_routine(definition, values, frame).variables
        except UnsupportedSqlError:
            self.tables.mark_targets_incomplete(definition.tokens, frame)
            raise

    def _evaluate_argument(self, argument: Argument, frame: SeedFrame) -> Cell:
        token = Cursor(argument.tokens).peek_token()
        is_name = len(argument.tokens) == 1 and len(token.name) == 1 and not token.is_variable
        if is_name and parse_literal(argument.tokens) is NOT_LITERAL:  # T-SQL passes a name as a string.
            return get_text(argument.tokens, frame.source).strip('"[]')
        return self.session.evaluate_expression(argument.tokens, frame)

    def _execute_dynamic_sql(self, text: Cell, variables: dict[str, Cell], caller: SeedFrame) -> dict[str, Cell]:
        if not isinstance(text, str) or is_slot(text):
            raise UnsupportedSqlError("the statement is unknown")
        self.session.parser.charge_text(text)
        frame = SeedFrame(SourceText(text, caller.source.dialect), is_conditional=caller.is_conditional)
        for name, cell in variables.items():
            frame.set_variable(name, cell)
        try:
            self._execute_nested(parse_blocks(frame.source), frame)
        except SqlSyntaxError:
            raise UnsupportedSqlError("the statement does not parse") from None
        caller.result_sets += frame.result_sets
        return frame.variables

    def _call_function(self, schema: str, name: str, *arguments: Cell) -> Cell:
        """Evaluate a user-defined scalar function for SQLite."""
        caller = SeedFrame(SourceText("", self.session.catalog.dialect))
        definition = self.session.find_definition((schema, name), {ObjectKind.FUNCTION}, caller)
        return_values: list[Cell] = []
        try:
            if definition:
                parameter_names = (parameter.name for parameter in definition.routine.parameters)
                values = dict(zip(parameter_names, arguments, strict=False))
                return_values = self.call_routine(definition, values, caller).return_values
        except UnsupportedSqlError:
            return_values = []
        except SeedLimitError as error:
            self.limit_error = error
            raise
        return merge_cells(return_values) if return_values else make_derived_slot(name, *arguments)
