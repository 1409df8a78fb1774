"""Parses one statement of a seed script with sqlglot."""

import logging
import re

from sqlglot import exp
from sqlglot.dialects.dialect import Dialect
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from flowx_rules.loaders import limits
from flowx_rules.loaders.seeds.functions import FUNCTION_NAMES
from flowx_rules.loaders.seeds.results import SeedLimitError, UnsupportedSqlError
from flowx_rules.symbolic.secrets import protect_value

# sqlglot rewrites the arguments of the functions that it knows. With this prefix they are parsed as written.
FUNCTION_PREFIX = "seed$"

_RENAMED_FUNCTIONS = FUNCTION_NAMES - {"convert"}
_TOKENS_BEFORE_A_NAME = {TokenType.DOT, TokenType.INTO, TokenType.INSERT, TokenType.TABLE, TokenType.ALIAS}
_OUTPUT_TERMINATORS = {"VALUES", "SELECT", "FROM", "WHERE", "OPTION"}
_LITERAL_TOKENS = {TokenType.STRING, TokenType.NATIONAL_STRING, TokenType.IDENTIFIER}


class StatementParser:
    """Parses each distinct text once. Callers must copy a tree before they change it."""

    def __init__(self, dialect: str) -> None:
        self._dialect = Dialect.get_or_raise(dialect if Dialect.get(dialect) else "")
        self._trees: dict[str, exp.Expr | None] = {}
        self._character_count = 0

    def parse_statement(self, text: str) -> exp.Expr:
        if text not in self._trees:
            self.charge_text(text)
            self._trees[text] = self._parse_text(text)
        tree = self._trees[text]
        if tree is None:
            raise UnsupportedSqlError("the statement does not parse")
        return tree

    def charge_text(self, text: str) -> None:
        """Count `text`, which sqlglot parses or generates, against the limit."""
        self._character_count += len(text)
        if self._character_count > limits.SEED_PARSED_CHARACTERS:
            raise SeedLimitError(f"the SQL exceeds the limit of {limits.SEED_PARSED_CHARACTERS:,} characters")

    def _parse_text(self, text: str) -> exp.Expr | None:
        logger = logging.getLogger("sqlglot")  # Its warnings quote the SQL, which may contain credentials.
        was_disabled, logger.disabled = logger.disabled, True
        try:
            tokens = _remove_output_clause(self._dialect.tokenize(text))
            _rename_functions(tokens)
            tree = self._dialect.parser().parse(tokens, text)[0]
            return tree and _protect_literals(tree)
        except SqlglotError, RecursionError, AttributeError, LookupError, TypeError, ValueError:
            return None
        finally:
            logger.disabled = was_disabled


def _protect_literals(tree: exp.Expr) -> exp.Expr:
    """Replace each literal that an alias or a VALUES column names as a credential with a slot."""
    named_nodes = [(alias.alias, alias.this) for alias in tree.find_all(exp.Alias)]
    for values in tree.find_all(exp.Values):
        for row in values.expressions:
            named_nodes += zip(values.alias_column_names, row.expressions, strict=False)
    for name, node in named_nodes:
        if isinstance(node, (exp.Literal, exp.National)) and (text := protect_value(name, node.name)) != node.name:
            node.replace(exp.Literal.string(text))
    return tree


def _rename_functions(tokens: list[Token]) -> None:
    for index, token in enumerate(tokens[:-1]):
        is_call = tokens[index + 1].token_type is TokenType.L_PAREN and token.token_type not in _LITERAL_TOKENS
        is_name = index > 0 and tokens[index - 1].token_type in _TOKENS_BEFORE_A_NAME
        is_type = (
            index > 1
            and tokens[index - 2].text.upper() in ("CONVERT", "TRY_CONVERT")
            and token.text.lower().endswith("char")
        )
        if is_call and not is_name and not is_type and token.text.lower() in _RENAMED_FUNCTIONS:
            token.token_type, token.text = TokenType.VAR, FUNCTION_PREFIX + token.text.lower()


def _remove_output_clause(tokens: list[Token]) -> list[Token]:
    """Return `tokens` without T-SQL's OUTPUT clause, which does not change the rows of the statement's target."""
    kept_tokens: list[Token] = []
    depth = 0
    is_in_clause = False
    for token in tokens:
        word = "" if depth or token.token_type in _LITERAL_TOKENS else token.text.upper()
        is_member = bool(kept_tokens) and kept_tokens[-1].token_type in (TokenType.DOT, TokenType.PARAMETER)
        is_in_clause = (word == "OUTPUT" and not is_member) or (is_in_clause and word not in _OUTPUT_TERMINATORS)
        depth += (token.token_type is TokenType.L_PAREN) - (token.token_type is TokenType.R_PAREN)
        if not is_in_clause:
            kept_tokens.append(token)
    return kept_tokens


def get_table_name(table: exp.Expr) -> tuple[str, ...]:
    """Return the parts of the name of `table`. A temporary table starts with `#`, and a table variable with `@`."""
    if isinstance(table, exp.Schema):
        table = table.this
    if not isinstance(table, exp.Table) or not isinstance(table.this, (exp.Identifier, exp.Parameter)):
        raise UnsupportedSqlError("not a table name")
    if isinstance(table.this, exp.Parameter):
        return (f"@{table.this.name}",)
    if table.this.args.get("temporary") or table.this.args.get("global_"):
        return (f"#{table.name}",)
    return (table.db, table.name) if table.db else (table.name,)


def quote_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def parse_data_type(data_type: exp.Expr) -> tuple[str, int]:
    """Return the lower-case name of `data_type`, and its length or 0."""
    if not isinstance(data_type, exp.DataType) or not isinstance(data_type.this, exp.DType):
        return "", 0
    length = data_type.expressions[0].name if data_type.expressions else ""
    return data_type.this.name.lower(), int(length) if re.fullmatch("[0-9]{1,9}", length) else 0
