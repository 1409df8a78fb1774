"""Translates a query to SQLite, with calls to the sandbox's functions wherever a value may be a slot."""

import re
from collections.abc import Callable, Collection
from typing import NamedTuple

from sqlglot import exp
from sqlglot.dialects.sqlite import SQLite
from sqlglot.errors import ErrorLevel, SqlglotError

from flowx_rules.loaders import limits
from flowx_rules.loaders.seeds.results import UnsupportedSqlError
from flowx_rules.loaders.seeds.sandbox import quote_name
from flowx_rules.loaders.seeds.syntax import FUNCTION_PREFIX, get_table_name, parse_data_type, quote_text
from flowx_rules.loaders.seeds.table_functions import rewrite_table_function, translate_for_json
from flowx_rules.symbolic.slots import compute_digest, has_slot, make_derived_slot, make_slot

_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE)
_OPERATORS = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.DPipe, exp.BitwiseAnd)
_AGGREGATES = (exp.Avg, exp.Count, exp.Max, exp.Min, exp.Sum)
_NATIVE_FUNCTIONS = (exp.DenseRank, exp.FirstValue, exp.Lag, exp.Lead, exp.Ntile, exp.Rank, exp.RowNumber)
_SOURCE_PARENTS = (exp.From, exp.Join, exp.CTE, exp.SetOperation, exp.Exists, exp.Subquery)
_LITERAL = re.compile(r"'(?:[^']|'')*+'|[0-9]+")
_UNIQUE_ID_FUNCTIONS = {"newid", "newsequentialid", "uuid"}


class TranslationEnvironment(NamedTuple):
    # Gives the SQLite table or subquery for a name and, if it is that of a function, for the SQL of its arguments.
    resolve_source: Callable[[QueryTranslator, tuple[str, ...], list[str] | None], str]
    missing_columns: Collection[str]  # Lower-case references to columns that no table defines. They become slots.
    is_concrete_column: Callable[[str], bool]  # Whether a lower-case name is that of a stored column with no slot.
    known_variables: Collection[str]  # The upper-case variables whose values contain no slot.
    charge_text: Callable[[str], None]  # Counts the generated SQL against a limit.


class QueryTranslator:
    """Translates the queries of one statement, including the views that they read."""

    def __init__(self, environment: TranslationEnvironment) -> None:
        self.variables: dict[str, str] = {}  # The upper-case variable, such as `@NAME`, of each SQLite parameter.
        self.arguments: dict[str, str] = {}  # The SQL of each parameter of the inline function that is translated.
        self.environment = environment
        self._generator = SQLite().generator(unsupported_level=ErrorLevel.RAISE, identify=True, comments=False)

    def translate_query(self, query: exp.Expr) -> str:
        try:
            root = exp.Paren(this=query.copy())
            cte_names = {cte.alias.lower() for cte in root.find_all(exp.CTE)}
            for table in list(root.find_all(exp.Table, exp.Lateral))[::-1]:
                self._rewrite_table(table, cte_names)
            for node in list(root.walk())[:0:-1]:  # Each node comes after its descendants.
                if (sql := self._translate_node(node)) is not None:
                    self._replace_node(node, sql)
            sql = self.generate_sql(root.this)
            self.environment.charge_text(sql)
            return sql
        except SqlglotError, RecursionError, AttributeError, LookupError, TypeError, ValueError:
            raise UnsupportedSqlError("the query cannot be translated") from None

    def generate_sql(self, node: exp.Expr | None) -> str:
        return "NULL" if node is None else self._generator.generate(node, copy=False)

    def format_call(self, function: str, *arguments: exp.Expr | str | None) -> str:
        """Return a call of a sandbox function. A `str` among `arguments` is SQL text."""
        texts = [argument if isinstance(argument, str) else self.generate_sql(argument) for argument in arguments]
        return f"seed_{function}({', '.join(texts)})"

    def _replace_node(self, node: exp.Expr, sql: str) -> None:
        if len(sql) > limits.SEED_PARSED_CHARACTERS:  # BETWEEN repeats an operand, which compounds when nested.
            self.environment.charge_text(sql)
        if isinstance(node, exp.Column) and isinstance(node.parent, exp.Select):
            sql = f"{sql} AS {quote_name(node.name)}"
        node.replace(exp.Var(this=sql))

    def _rewrite_table(self, table: exp.Expr, cte_names: set[str]) -> None:
        table.set("hints", None)
        if not isinstance(table.this, (exp.Identifier, exp.Parameter)):
            rewrite_table_function(self, table)
            return
        name = get_table_name(table)
        if len(name) == 1 and name[0].lower() in cte_names:
            return
        table.set("alias", table.args.get("alias") or exp.TableAlias(this=exp.to_identifier(name[-1].lstrip("#@"))))
        table.set("this", exp.Var(this=self.environment.resolve_source(self, name, None)))
        table.set("db", None)
        table.set("catalog", None)

    def _translate_node(self, node: exp.Expr) -> str | None:
        """Return the SQL that replaces `node`, whose children are translated, or None to keep it."""
        match node:
            case exp.Column():
                return self._translate_column(node)
            case exp.Parameter() if not isinstance(node.parent, exp.Parameter):
                return self.translate_variable(node)
            case exp.National() | exp.RawString():
                return quote_text(node.name)
            case exp.Boolean():
                return str(int(node.this))
            case exp.HexString() | exp.ByteString():
                return quote_text(make_derived_slot("binary", node.name))
            case exp.Where() | exp.Having():
                node.set("this", exp.Var(this=self._translate_filter(node.this)))
            case exp.Join() if node.args.get("on"):
                node.set("on", exp.Var(this=self._translate_filter(node.args["on"])))
            case exp.Values() if isinstance(node.parent, (exp.From, exp.Join)):
                return self._translate_values(node)
            case exp.Select() | exp.SetOperation() | exp.Subquery():
                return self._translate_query_node(node)
            case exp.Window():
                return self.format_call("aggregate", node)
            case exp.Predicate() | exp.Connector() | exp.Not() | exp.Escape():
                return self._translate_predicate(node)
            case exp.Dot(expression=exp.Var() as call) if isinstance(node.this, exp.Identifier):
                return call.name
            case exp.Func() | exp.Binary():
                return self._translate_function(node)
        return None

    def _translate_column(self, column: exp.Column) -> str | None:
        if has_slot(column.name):  # An expression that the pipeline inserted without quotes.
            return quote_text(column.name)
        column.set("db", None)
        column.set("catalog", None)
        if ".".join(filter(None, [column.table, column.name])).lower() in self.environment.missing_columns:
            return quote_text(make_slot(f"column#{compute_digest(column.name.lower())}"))
        return None

    def translate_variable(self, parameter: exp.Parameter, key_prefix: str = "p") -> str:
        name = f"@@{parameter.this.name}" if isinstance(parameter.this, exp.Parameter) else f"@{parameter.name}"
        if name.upper() in self.arguments:
            return self.arguments[name.upper()]
        key = f"{key_prefix}{compute_digest(name.upper())}"
        self.variables[key] = name.upper()
        return f":{key}"

    def _translate_values(self, values: exp.Values) -> str:
        rows = ", ".join(self.generate_sql(row) for row in values.expressions)
        names = values.alias_column_names
        projections = ", ".join(f"column{index} AS {quote_name(name)}" for index, name in enumerate(names, 1))
        return f"(SELECT {projections or '*'} FROM (VALUES {rows})) AS {quote_name(values.alias or 'values')}"

    def _translate_query_node(self, query: exp.Expr) -> str | None:
        limit = query.args.get("limit")
        if limit is not None:
            is_plain = (
                isinstance(limit, exp.Limit) and not limit.args.get("limit_options") and not query.args.get("offset")
            )
            row_limit = exp.Var(this=self.format_call("limit", limit.expression if is_plain else "-1"))
            query.set("limit", exp.Limit(expression=row_limit))
        query.set("offset", None)
        query.set("options", None)
        if query.args.get("for_"):
            return translate_for_json(self, query)
        if isinstance(query.parent, exp.SetOperation) and (limit is not None or isinstance(query, exp.Subquery)):
            return f"SELECT * FROM ({self.generate_sql(query.unnest())})"  # SQLite allows neither in a union.
        if not isinstance(query, exp.Subquery):
            return None
        if isinstance(query.this, exp.Subquery):  # SQLite rejects doubled parentheses around a query.
            query.set("this", query.this.this)
        if names := query.alias_column_names:
            body = f"WITH seed_rows({', '.join(map(quote_name, names))}) AS ({self.generate_sql(query.this)})"
            return f"({body} SELECT * FROM seed_rows) AS {quote_name(query.alias)}"
        if isinstance(query.parent, _SOURCE_PARENTS):
            return None
        cells = (
            f"(WITH seed_rows(cell) AS ({self.generate_sql(query.this)}) SELECT json_group_array(cell) FROM seed_rows)"
        )
        if query.arg_key == "query":  # The right side of IN.
            return cells
        return self.format_call("scalar", cells) + (f" AS {quote_name(query.alias)}" if query.alias else "")

    def _translate_predicate(self, node: exp.Expr) -> str | None:
        match node:
            case exp.EQ() | exp.And() if _is_filter_term(node):
                return None
            case _ if isinstance(node, _COMPARISONS):
                sql = self.format_call("compare", quote_text(node.key), node.this, node.expression)
            case exp.And() | exp.Or():
                sql = self.format_call(node.key, node.this, node.expression)
            case exp.Not():
                sql = self.format_call("not", node.this)
            case exp.Is(expression=exp.Null()):
                sql = self.format_call("is_null", node.this)
            case exp.Is():
                sql = self.format_call("compare", "'eq'", node.this, node.expression)
            case exp.Like() | exp.ILike():
                sql = self.format_call("like", node.this, node.expression)
            case exp.Between():
                lower_bound = self.format_call("compare", "'gte'", node.this, node.args["low"])
                upper_bound = self.format_call("compare", "'lte'", node.this, node.args["high"])
                sql = self.format_call("and", lower_bound, upper_bound)
            case exp.In() if node.args.get("query"):
                sql = self.format_call("in_query", node.this, node.args["query"])
            case exp.In() if node.expressions:
                sql = self.format_call("in", node.this, *node.expressions)
            case exp.Exists():
                sql = self.format_call("exists", node)
            case _:
                sql = quote_text(make_slot("condition"))
        return self.format_call("not", sql) if node.args.get("negate") else sql

    def _translate_filter(self, condition: exp.Expr) -> str:
        """Translate each term of a conjunction on its own, so that SQLite can apply it early or through an index."""
        terms = []
        pending = [condition]
        while pending:
            term = pending.pop()
            if isinstance(term, (exp.And, exp.Paren)):
                pending += term.iter_expressions(reverse=True)
            elif isinstance(term, exp.EQ):
                terms.append(self._translate_equality(term.this, term.expression))
            else:
                terms.append(self.format_call("filter", term))
        if _is_in_recursive_member(condition):
            terms.append(self.format_call("recurse"))
        return " AND ".join(terms)

    def _translate_equality(self, left: exp.Expr, right: exp.Expr) -> str:
        """Use SQLite's own comparison if neither side can be a slot."""
        for column, other in ((left, right), (right, left)):
            if not self._is_concrete(column):
                continue
            column_sql, other_sql = self.generate_sql(column), self.generate_sql(other)
            if self._is_concrete(other):
                return f"{column_sql} = {other_sql}"
            is_literal = _LITERAL.fullmatch(other_sql) and not has_slot(other_sql)
            if is_literal or self.variables.get(other_sql.removeprefix(":")) in self.environment.known_variables:
                return f"{column_sql} IN ({other_sql}, {self.format_call('coerce', other_sql)})"
        return self.format_call("filter", self.format_call("compare", "'eq'", left, right))

    def _is_concrete(self, node: exp.Expr) -> bool:
        return isinstance(node, exp.Column) and self.environment.is_concrete_column(node.name.lower())

    def _translate_function(self, node: exp.Expr) -> str | None:
        match node:
            case exp.Case():
                return self._translate_case(node)
            case exp.If() if isinstance(node.parent, exp.Case) and node.arg_key == "ifs":
                return None
            case exp.Cast() | exp.Convert():
                return self._translate_cast(node)
            case exp.Collate():
                return self.generate_sql(node.this)
            case exp.GroupConcat():
                value = node.this.this if isinstance(node.this, exp.Order) else node.this
                return f"group_concat({self.generate_sql(value)}, {self.generate_sql(node.args.get('separator'))})"
            case _ if isinstance(node, _NATIVE_FUNCTIONS) or isinstance(node.parent, exp.Window):
                return None
            case _ if isinstance(node, _AGGREGATES):
                return self.format_call("aggregate", node)
            case _ if isinstance(node, _OPERATORS):
                return self.format_call("call", quote_text(node.key), node.this, node.expression)
            case exp.CurrentTimestamp() | exp.CurrentDate():
                return self.format_call("call", "'getdate'")
        name = node.name.lower() if isinstance(node, exp.Anonymous) else node.key
        if name in _UNIQUE_ID_FUNCTIONS:
            return self.format_call("newid")
        if name == "scope_identity":
            return self.translate_variable(exp.Parameter(this=exp.Parameter(this=exp.Var(this="identity"))))
        if isinstance(node, exp.Anonymous) and isinstance(node.parent, exp.Dot):
            return self.format_call("routine", quote_text(node.parent.this.name), quote_text(name), *node.expressions)
        if name.startswith(FUNCTION_PREFIX):
            name = name.removeprefix(FUNCTION_PREFIX)
            # The first argument of DATEADD is a keyword, which is parsed as a column.
            arguments = (
                [quote_text(node.expressions[0].sql()), *node.expressions[1:]]
                if name == "dateadd"
                else node.expressions
            )
            return self.format_call("call", quote_text(name), *arguments)
        # The result of another function still differs from row to row.
        operands = [child for child in node.iter_expressions() if isinstance(child, (exp.Column, exp.Literal))]
        label = re.sub(r"\W", "", name) + "#" + compute_digest(node.sql())
        return self.format_call("call", quote_text(label), *operands)

    def _translate_case(self, case: exp.Case) -> str:
        arguments: list[exp.Expr | str | None] = []
        for branch in case.args["ifs"]:
            condition = self.format_call("compare", "'eq'", case.this, branch.this) if case.this else branch.this
            arguments += (condition, branch.args["true"])
            if case.this:  # The operand is repeated for each branch.
                self.environment.charge_text(condition)
        return self.format_call("case", *arguments, case.args.get("default"))

    def _translate_cast(self, cast: exp.Expr) -> str:
        data_type, value = (
            (cast.this, cast.expression) if isinstance(cast, exp.Convert) else (cast.args["to"], cast.this)
        )
        type_name, length = parse_data_type(data_type)
        return self.format_call("call", "'convert'", quote_text(type_name), value, str(length), cast.args.get("style"))


def _is_in_recursive_member(node: exp.Expr) -> bool:
    cte, select = node.find_ancestor(exp.CTE), node.find_ancestor(exp.Select)
    if cte is None or select is None:
        return False
    return any(table.name.lower() == cte.alias.lower() for table in select.find_all(exp.Table))


def _is_filter_term(node: exp.Expr) -> bool:
    """Return whether `node` is a whole WHERE, HAVING or ON condition, or one of the terms that AND connects in it."""
    while isinstance(node.parent, (exp.And, exp.Paren)):
        node = node.parent
    return isinstance(node.parent, (exp.Where, exp.Having)) or (
        isinstance(node.parent, exp.Join) and node.arg_key == "on"
    )
