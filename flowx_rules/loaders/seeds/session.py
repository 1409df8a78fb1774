"""Runs the queries of a seed database: resolves names, translates, and tracks which tables each query reads."""

import re
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import partial
from typing import NamedTuple

from msgspec import Struct, field
from sqlglot import exp

from flowx_rules.languages.sql.catalog import SqlCatalog
from flowx_rules.languages.sql.definitions import Definition, ObjectKind
from flowx_rules.languages.sql.names import fold_identifier
from flowx_rules.languages.sql.source import SourceText
from flowx_rules.languages.sql.tokens import Cursor, Token, take_until
from flowx_rules.loaders import limits
from flowx_rules.loaders.seeds.logic import Cell, is_unknown
from flowx_rules.loaders.seeds.results import QueryResult, SeedBudget, UnsupportedSqlError
from flowx_rules.loaders.seeds.sandbox import Sandbox, quote_name
from flowx_rules.loaders.seeds.schema import NOT_LITERAL, iter_column_definitions, parse_literal
from flowx_rules.loaders.seeds.syntax import StatementParser
from flowx_rules.loaders.seeds.tables import SeedTable, TableStore
from flowx_rules.loaders.seeds.translator import QueryTranslator, TranslationEnvironment
from flowx_rules.symbolic.secrets import protect_value
from flowx_rules.symbolic.slots import compute_digest, make_derived_slot, make_slot

_MISSING_COLUMN = re.compile(r'no such column: "?(.*?)(?:" - should this be .*)?', re.DOTALL)
_MAX_MISSING_COLUMNS = 200


class SeedFrame(Struct):
    """The variables and results of one script or one call of a routine."""

    source: SourceText
    routine: tuple[str, ...] = ()
    spark_schema: str = "default"  # The schema of an unqualified Spark table, which `USE` changes.
    variables: dict[str, Cell] = field(default_factory=dict)  # By upper-case name, with the `@`.
    is_conditional: bool = False  # The statements run under a condition that is undecided.
    result_sets: list[QueryResult] = field(default_factory=list)
    return_values: list[Cell] = field(default_factory=list)

    def get_variable(self, name: str) -> Cell:
        return self.variables[name] if name in self.variables else make_slot(f"{'.'.join(self.routine)}{name}")

    def set_variable(self, name: str, cell: Cell) -> None:
        self.variables[name] = protect_value(name.lstrip("@"), cell)

    def get_known_variables(self) -> frozenset[str]:
        return frozenset(name for name, cell in self.variables.items() if not is_unknown(cell))


class _Translation(NamedTuple):
    schema_version: int
    sql: str
    variables: dict[str, str]
    tables: list[SeedTable]


class SeedSession:
    """`seeded_names` are the last name parts of the tables that scripts fill. Any other table has unknown rows."""

    def __init__(
        self,
        catalog: SqlCatalog,
        parser: StatementParser,
        seeded_names: Collection[str],
        call_routine: Callable[..., Cell],
        budget: SeedBudget,
    ) -> None:
        self.catalog = catalog
        self.parser = parser
        self.sandbox = Sandbox(call_routine, budget)
        self.store = TableStore(self.sandbox, self._evaluate_default, budget)
        self.read_tables: set[SeedTable] = set()
        self.last_identity: Cell = None
        self.is_deploying = True  # Afterwards, an empty table is one that is filled at run time.
        self.script_path = ""
        self.is_script_ordered = False
        self.unreadable_names: set[str] = set()  # The tables that a script with a syntax error may fill.
        self._seeded_names = seeded_names
        self._translations: dict[Hashable, _Translation] = {}
        self._default_sources: dict[Token, SourceText] = {}

    def begin_batch(self, script_path: str, *, is_ordered: bool) -> None:
        """Start a script, or a query if `script_path` is empty. It does not see the temporary rows of another."""
        self.script_path, self.is_script_ordered = script_path, is_ordered
        for table in self.store.tables.values():
            if table.is_temporary and table.row_count:
                self.store.clear_table(table)

    def find_definition(
        self, name: Sequence[str], kinds: Collection[ObjectKind], frame: SeedFrame
    ) -> Definition | None:
        folded_name = (*(*fold_identifier(part, self.catalog.dialect, quoted=False) for part in name[-2:] if part),)
        if not folded_name or folded_name[-1].startswith(("#", "@")):
            return None
        return self.catalog.find_definition(folded_name, kinds, "".join(frame.routine[-2:-1]))

    def get_table(self, name: Sequence[str], frame: SeedFrame) -> SeedTable:
        """Return the table `name`. Create it on first use, with the columns of its definition if there is one."""
        if not name:
            raise UnsupportedSqlError("the table has no name")
        is_temporary = name[-1].startswith(("#", "@"))
        definition = self.find_definition(name, {ObjectKind.TABLE}, frame)
        if is_temporary:
            label = ".".join((*frame.routine, name[-1])) if name[-1].startswith("@") else name[-1]
        else:
            name = definition.name if definition else name
            schema = frame.spark_schema if self.catalog.dialect == "databricks" else self.catalog.default_schema
            label = f"{''.join(name[-2:-1]) or schema}.{name[-1]}"
        if table := self.store.tables.get(label.lower()):
            return table
        table = self.store.create_table(label.lower(), is_temporary=is_temporary)
        if definition and (columns := Cursor(definition.tokens).peek_token().children):
            self.define_table(table, columns, definition.statement.source)
        if not is_temporary and name[-1].lower() not in self._seeded_names:
            self.store.mark_incomplete(table)
        return table

    def define_table(self, table: SeedTable, tokens: Sequence[Token], source: SourceText) -> None:
        self.register_defaults(tokens, source)
        self.store.define_table(table, iter_column_definitions(tokens))

    def register_defaults(self, tokens: Sequence[Token], source: SourceText) -> None:
        """Remember the `source` of the column list `tokens`, because a default is evaluated for each row."""
        self._default_sources.update(dict.fromkeys(tokens, source))

    def evaluate_expression(self, tokens: Sequence[Token], frame: SeedFrame) -> Cell:
        """Return the value of the scalar expression `tokens`, or a slot if it cannot be evaluated."""
        literal = parse_literal(tokens)
        if literal is not NOT_LITERAL:
            return literal
        if len(tokens) == 1 and tokens[0].is_variable and not tokens[0].word.startswith("@@"):
            return frame.get_variable(tokens[0].word)
        text = get_text(tokens, frame.source)
        return self._evaluate_select(f"SELECT ({text})", frame)

    def evaluate_condition(self, tokens: Sequence[Token], frame: SeedFrame) -> Cell:
        return self._evaluate_select(f"SELECT CASE WHEN {get_text(tokens, frame.source)} THEN 1 ELSE 0 END", frame)

    def _evaluate_select(self, text: str, frame: SeedFrame) -> Cell:
        try:
            return self.run_query(text, partial(self.parser.parse_statement, text), frame).rows[0][0]
        except UnsupportedSqlError, IndexError:
            return make_derived_slot("expression", text, *frame.variables.values())

    def _evaluate_default(self, tokens: Sequence[Token]) -> Cell:
        return self.evaluate_expression(tokens, SeedFrame(self._default_sources[tokens[0]]))

    def run_query(self, key: Hashable, build_query: Callable[[], exp.Expr], frame: SeedFrame) -> QueryResult:
        """Run the query that `build_query` returns. `key` identifies it, so that its translation can be reused."""
        key = key, frame.routine, frame.spark_schema, frame.get_known_variables()
        missing_columns: set[str] = set()
        translation = self._translations.get(key)
        while True:
            if translation is None or translation.schema_version != self.store.schema_version:
                translation = self._translate_query(build_query(), missing_columns, frame)
            self.read_tables.update(translation.tables)
            for table in translation.tables:
                is_unseeded = not (table.row_count or table.is_temporary or self.is_deploying)
                if is_unseeded or table.label.rpartition(".")[2] in self.unreadable_names:
                    self.store.mark_incomplete(table)
            parameters = {
                name: self._get_parameter(variable, frame) for name, variable in translation.variables.items()
            }
            is_superset = any(table.is_incomplete for table in translation.tables)
            try:
                result = self.sandbox.run_query(translation.sql, parameters, is_superset=is_superset)
            except UnsupportedSqlError as error:
                match = _MISSING_COLUMN.fullmatch(str(error))
                if not match or match[1].lower() in missing_columns or len(missing_columns) > _MAX_MISSING_COLUMNS:
                    raise
                missing_columns.add(match[1].lower())
                translation = None
            else:
                self._translations[key] = translation
                return result

    def _get_parameter(self, variable: str, frame: SeedFrame) -> Cell:
        return self.last_identity if variable == "@@IDENTITY" else frame.get_variable(variable)

    def _translate_query(self, query: exp.Expr, missing_columns: set[str], frame: SeedFrame) -> _Translation:
        tables: list[SeedTable] = []
        views: list[Definition] = []

        def resolve_source(translator: QueryTranslator, name: tuple[str, ...], arguments: list[str] | None) -> str:
            view_frame = SeedFrame(frame.source, views[-1].name) if views else frame
            kinds = {ObjectKind.VIEW, ObjectKind.SYNONYM} if arguments is None else {ObjectKind.FUNCTION}
            definition = self.find_definition(name, kinds, view_frame)
            if definition is None:  # An undefined function is like a table that no script fills.
                tables.append(self.get_table(name, view_frame))
                return tables[-1].sql_name
            if len(views) > limits.SEED_NESTING:
                raise UnsupportedSqlError("the views nest too deeply")
            views.append(definition)
            if arguments is None:
                sql = self._translate_view(definition, translator)
            else:
                sql = self._translate_inline_function(definition, arguments, translator)
            views.pop()
            return sql

        translator = QueryTranslator(
            TranslationEnvironment(
                resolve_source,
                missing_columns,
                self.store.is_concrete_column,
                frame.get_known_variables(),
                self.parser.charge_text,
            )
        )
        sql = translator.translate_query(query)
        return _Translation(self.store.schema_version, sql, translator.variables, tables)

    def _translate_inline_function(
        self, function: Definition, arguments: list[str], translator: QueryTranslator
    ) -> str:
        cursor = Cursor(function.tokens)
        if not cursor.seek_word("RETURNS") or not cursor.accept_word("TABLE") or not cursor.seek_word("RETURN"):
            raise UnsupportedSqlError("not an inline table function")
        text = get_text(take_until(cursor.get_remaining(), (";",)), function.statement.source)
        outer_arguments = translator.arguments
        names = (parameter.name for parameter in function.routine.parameters)
        translator.arguments = dict(zip(names, arguments, strict=False))
        sql = translator.translate_query(self.parser.parse_statement(text).unnest())
        translator.arguments = outer_arguments
        return f"({sql})"

    def _translate_view(self, view: Definition, translator: QueryTranslator) -> str:
        cursor = Cursor(view.tokens)
        columns = cursor.accept_group()
        cursor.seek_word("AS", "FOR")
        text = get_text(cursor.get_remaining(), view.statement.source)
        query = self.parser.parse_statement(text if view.kind is ObjectKind.VIEW else f"SELECT * FROM {text}")
        sql = translator.translate_query(query.unnest())
        if columns is None:
            return f"({sql})"
        names = ", ".join(quote_name(token.name[-1]) for token in columns.children if token.name)
        cte_name = f"seed_{compute_digest(text)}"
        return f"(WITH {cte_name}({names}) AS ({sql}) SELECT * FROM {cte_name})"


def get_text(tokens: Sequence[Token], source: SourceText) -> str:
    return source.text[tokens[0].start : tokens[-1].end] if tokens else ""
