"""Interprets the statements that assign variables: DECLARE, SET, SELECT and FETCH."""

from collections.abc import Sequence

from flowx_rules.languages.sql.blocks import Block, Statement, list_statements
from flowx_rules.languages.sql.expressions import parse_select_items, parse_select_list
from flowx_rules.languages.sql.invocation import make_evaluator
from flowx_rules.languages.sql.session import NO_SOURCES, Frame, Sources, Variable
from flowx_rules.languages.sql.string_functions import is_integer
from flowx_rules.languages.sql.tokens import Cursor, Token, split_tokens, take_until
from flowx_rules.languages.sql.values import NULL, VOLATILE, add_guard


def parse_assignment(tokens: Sequence[Token]) -> tuple[str, Sequence[Token]]:
    """Return the variable and the expression of `variable [type] = expression`. The expression may be empty."""
    cursor = Cursor(tokens)
    variable = cursor.consume_token()
    if not cursor.seek_word("=", "DEFAULT"):
        return variable.word, ()
    operator = cursor.peek_token(-2)
    if operator.word in ("+", "-", "*", "/"):
        return variable.word, [variable, operator, *cursor.get_remaining()]
    return variable.word, cursor.get_remaining()


def execute_assignments(frame: Frame, tokens: Sequence[Token], query_sources: Sources, *, declares: bool) -> None:
    """Interpret what follows DECLARE or SET. `query_sources` are the tables that its subqueries read."""
    cursor = Cursor(tokens)
    if any(token.word == "CURSOR" for token in tokens[:4]) and cursor.seek_word("FOR", "IS"):
        name = tokens[1].word if tokens[0].word == "CURSOR" else tokens[0].word
        query = cursor.get_remaining()
        columns = make_evaluator(frame).evaluate_query(query, parse_select_list(query))
        frame.variables[name] = Variable(NULL, query_sources | frame.get_sources(query), tuple(columns))
        return
    for name, expression in map(parse_assignment, split_tokens(tokens, (",",))):
        if name and expression:
            has_call = any(token.is_group for token in expression)
            sources = frame.get_sources(expression) | (query_sources if has_call else NO_SOURCES)
            frame.variables[name] = Variable(make_evaluator(frame).evaluate_expression(expression), sources)
        elif name and declares:
            frame.variables[name] = Variable(NULL)


def execute_select_assignments(frame: Frame, tokens: Sequence[Token], query_sources: Sources) -> bool:
    """Interpret `SELECT @variable = expression` and `SELECT expression INTO variable`. Return whether it is either."""
    cursor = Cursor(tokens)
    if cursor.seek_word("INTO"):
        cursor.accept_word("STRICT")
        targets = split_tokens(take_until(cursor.get_remaining(), ("FROM",)), (",",))
        pairs = zip(targets, parse_select_list(tokens), strict=False)
        assignments = [(target[-1].word, expression) for target, expression in pairs if target]
    else:
        candidates = [parse_assignment(item) for item in parse_select_items(tokens) if item[0].is_variable]
        assignments = [(name, expression) for name, expression in candidates if expression]
    if not assignments:
        return False
    has_from_clause = bool(cursor.seek_word("FROM"))
    sources = query_sources | frame.get_sources(cursor.get_remaining() if has_from_clause else ())
    for name, expression in assignments:
        value = make_evaluator(frame).evaluate_query(tokens, [expression])[0]
        if has_from_clause:  # With no rows, the variable keeps its value. With several, it may accumulate.
            value = add_guard(value, VOLATILE)
        frame.variables[name] = Variable(value, sources | frame.get_sources(expression))
    return True


def execute_fetch(frame: Frame, tokens: Sequence[Token]) -> None:
    cursor = Cursor(tokens)
    if not cursor.seek_word("INTO"):
        return
    rows = frame.variables.get(cursor.peek_token(-2).word, Variable(NULL))
    names = [token.word for token in cursor.get_remaining() if token.name]
    for index, name in enumerate(names):
        value = rows.columns[index] if len(rows.columns) == len(names) else frame.session.values.make_unknown()
        frame.variables[name] = Variable(add_guard(value, VOLATILE), rows.sources)


def execute_update_assignments(frame: Frame, tokens: Sequence[Token], sources: Sources) -> None:
    """T-SQL's `UPDATE t SET @variable = column` assigns a value that is not known."""
    for previous, token, following in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if previous.word in ("SET", ",") and token.is_variable and following.word in ("=", "+"):
            frame.variables[token.word] = Variable(frame.session.values.make_unknown(), sources)


def widen_assigned_variables(frame: Frame, block: Block) -> None:
    """Account for the assignments of `block` having run any number of times, as in a loop."""
    statements = list_statements(block)
    frame.session.steps.add_steps(sum(len(statement.tokens) for statement in statements))
    widen_variables(frame, sorted({*_list_assigned_variables(statement) for statement in statements}))


def widen_variables(frame: Frame, names: Sequence[str]) -> None:
    """A counter becomes unknown. Any other value is kept, and decides no condition."""
    frame.session.steps.add_steps(len(names))
    for name in names:
        if variable := frame.variables.get(name):
            is_counter = any(is_integer(text) for text, _ in variable.value)
            value = frame.session.values.make_unknown() if is_counter else add_guard(variable.value, VOLATILE)
            frame.variables[name] = variable._replace(value=value)


def _list_assigned_variables(statement: Statement) -> list[str]:
    names = []
    cursor = Cursor(statement.tokens)
    while cursor:
        previous, token = cursor.peek_token(-1), cursor.consume_token()
        is_assigned = previous.word in ("SET", "SELECT", "DECLARE", "EXEC", "EXECUTE") or statement.verb == "FETCH"
        is_in_select_list = statement.verb in ("SELECT", "WITH", "UPDATE") and cursor.peek_token().word in (
            "=",
            "+",
            "-",
        )
        if token.is_variable and (is_assigned or is_in_select_list or cursor.peek_token().word in ("OUT", "OUTPUT")):
            names.append(token.word)
    return names
