"""Finds the tables of one SELECT, INSERT, UPDATE, DELETE or MERGE statement, with its subqueries."""

from collections import ChainMap
from collections.abc import Sequence

from flowx_rules.languages.sql.effects import Target, UnresolvedReason
from flowx_rules.languages.sql.from_items import FromItem, find_repeated_target, get_target, select_assigned_items
from flowx_rules.languages.sql.names import Name, parse_word_set
from flowx_rules.languages.sql.references import CreatedObject, SqlReferences, make_file_reference
from flowx_rules.languages.sql.table_functions import read_table_function
from flowx_rules.languages.sql.tokens import END_OF_INPUT, Cursor, Token, TokenKind

_DML_VERBS = parse_word_set("INSERT UPDATE DELETE MERGE")
_TRIGGER_EVENTS = _DML_VERBS - {"MERGE"}
_JOINS = parse_word_set("JOIN APPLY STRAIGHT_JOIN")
_TABLE_LIST_KEYWORDS = _JOINS | {"FROM", "USING"}
_SET_OPERATORS = parse_word_set("UNION EXCEPT INTERSECT MINUS")
_TABLE_LIST_TERMINATORS = _SET_OPERATORS | parse_word_set("""
    WHERE GROUP ORDER HAVING QUALIFY WINDOW LIMIT OFFSET FETCH FOR OPTION CONNECT START SET VALUES OUTPUT RETURNING
    INTO SELECT VIEW CLUSTER DISTRIBUTE SORT UPDATE INSERT
""")
_RESERVED_TABLE_NAMES = _JOINS | parse_word_set("SELECT FROM WHERE SET ON USING WITH AS VALUES UNION")
_RESERVED_ALIASES = (
    _RESERVED_TABLE_NAMES | _TABLE_LIST_TERMINATORS | parse_word_set("INNER LEFT RIGHT FULL CROSS OUTER NATURAL WHEN")
)
_TARGET_MODIFIERS = parse_word_set(
    "INTO FROM TABLE ONLY IGNORE OVERWRITE LOW_PRIORITY HIGH_PRIORITY DELAYED QUICK PERCENT"
)
QUERY_KEYWORDS = _DML_VERBS | parse_word_set("SELECT WITH VALUES TABLE")
_TABLE_HINTS = parse_word_set("NOLOCK READUNCOMMITTED READPAST TABLOCK UPDLOCK HOLDLOCK ROWLOCK PLACEHOLDER")
_TEMPORAL_KEYWORDS = parse_word_set("SYSTEM_TIME BUSINESS_TIME")
_OPERAND_PREFIXES = parse_word_set("ON AND OR NOT IN IS LIKE BETWEEN OF TO AS CASE WHEN THEN ELSE INTERVAL TOP")


type CteScope = ChainMap[Name, Target | None]


def read_query(tokens: Sequence[Token], references: SqlReferences) -> Target | None:
    """Add what a statement or an expression accesses to `references`. Return its table, if it has exactly one."""
    return _QueryScope(tokens, references, ChainMap()).read_scope()


class _QueryScope:
    """The tokens between one pair of brackets, or outside all brackets."""

    def __init__(self, tokens: Sequence[Token], references: SqlReferences, ctes: CteScope) -> None:
        self.cursor = Cursor(tokens)
        self.references = references
        self.dialect = references.dialect
        self.ctes = ctes
        self.from_items: list[FromItem] = []
        self.aliases: set[Name] = set()
        self.verb = ""
        self.clause = ""  # The last keyword that determines the meaning of a following INTO.
        self.is_in_table_list = False
        self.is_returning = False

    def read_scope(self) -> Target | None:
        cursor = self.cursor
        if cursor.peek_token().word == "WITH" and cursor.is_at_cte(1):
            cursor.consume_token()
            self._read_ctes()
        if cursor.peek_token().word == "FROM" and self.dialect in ("databricks", "generic"):
            self.verb = "SELECT"  # Hive's `FROM source INSERT INTO target SELECT ...`
        targets = self._read_targets()
        verb = self.verb
        self._read_table_query()
        self._read_clauses()
        if verb == "UPDATE" and self.dialect == "mysql" and targets and self.from_items:
            items = [targets[0], *self.from_items]
            targets = select_assigned_items(items, cursor.tokens, self.references)
            self.from_items = [item for item in items if item not in targets]
        for target in targets:
            self._record_change(verb, target)
        for item in self.from_items:
            if item.table and not item.is_query:
                self.references.add_read(item.table)
        return self.from_items[0].table if len(self.from_items) == 1 else None

    def _read_clauses(self) -> None:
        cursor = self.cursor
        tokens = cursor.tokens
        while (index := cursor.index) < len(tokens):
            cursor.index = index + 1
            previous, token = tokens[index - 1] if index else END_OF_INPUT, tokens[index]
            word = token.word
            if word in _TABLE_LIST_TERMINATORS and cursor.peek_token().word not in _TEMPORAL_KEYWORDS:
                self.is_in_table_list = False
            if word in _TRIGGER_EVENTS and previous.word in ("THEN", "DO", "KEY"):  # MERGE, or an upsert.
                self.references.events.add(word)
            if token.is_group:
                self._read_group(token, is_query=previous.word == "EXISTS")
            elif word in ("SELECT", "OUTPUT", "RETURNING"):
                self._start_clause(word)
            elif word in _TABLE_LIST_KEYWORDS and self._is_table_list_start(word, previous):
                self.is_in_table_list = True
                self._read_from_item()
            elif self.is_in_table_list and word == ",":
                self._read_from_item()
            elif word == "INSERT" and self.verb == "SELECT" and cursor.peek_token().word in ("INTO", "OVERWRITE"):
                cursor.index -= 1
                for target in self._read_targets():
                    self._record_change(word, target)
            elif word == "INTO":
                self._read_into()
            elif word == "WITH" and cursor.is_at_cte():
                self._read_ctes()
            elif word in _SET_OPERATORS:
                cursor.accept_word("ALL", "DISTINCT")
                self._check_query_start()
                self._read_table_query()
            elif token.name and (arguments := cursor.peek_token()).is_group and arguments.first_child.word != "+":
                self.references.scalar_functions.append(token.name)  # `column(+)` is Oracle's outer join.
            elif self.clause == "OUTPUT" and token.name[:1] == ("deleted",):
                self.is_returning = True  # MERGE reads the old rows of its target only through `deleted`.
            elif self.is_in_table_list and token.is_slot and _is_operand_end(previous):
                self.references.unresolved.add(UnresolvedReason.RUN_TIME_CLAUSE)

    def _start_clause(self, word: str) -> None:
        cursor = self.cursor
        self.clause = word
        if word != "SELECT":
            self.is_returning = self.verb in ("DELETE", "UPDATE")
            return
        self.verb = word
        if cursor.peek_token().word == "*" and cursor.peek_token(1).is_slot and not cursor.peek_token(2).name:
            self.references.unresolved.add(UnresolvedReason.RUN_TIME)  # The slot must hold the FROM clause.

    def _is_table_list_start(self, word: str, previous: Token) -> bool:
        if word in _JOINS:  # With no table before it, this is a hint.
            has_table = self.is_in_table_list or bool(self.from_items)
            return has_table and previous.word != "FOR" and (word != "APPLY" or previous.word in ("CROSS", "OUTER"))
        if word == "FROM":  # With no verb, this is an argument of EXTRACT, TRIM or the like.
            is_window_option = self.cursor.peek_token().word in ("FIRST", "LAST") and (
                self.cursor.peek_token(1).word in ("OVER", "IGNORE", "RESPECT")
            )
            return bool(self.verb) and not is_window_option and previous.word not in ("DISTINCT", *_TEMPORAL_KEYWORDS)
        return word == "USING" and self.verb in ("MERGE", "DELETE") and not self.from_items

    def _check_query_start(self) -> None:
        if self.cursor.peek_token().is_slot:
            self.references.unresolved.add(UnresolvedReason.RUN_TIME)

    def _read_table_query(self) -> None:
        """`TABLE name` is short for `SELECT * FROM name`."""
        if self.cursor.peek_token().word == "TABLE" and self.cursor.peek_token(1).name:
            self.cursor.consume_token()
            self._read_from_item()

    def _read_group(self, group: Token, *, is_query: bool) -> Target | None:
        scope = _QueryScope(group.children, self.references, self.ctes)
        if is_query:
            scope._check_query_start()
        return scope.read_scope()

    def _read_ctes(self) -> None:
        cursor = self.cursor
        self.ctes = self.ctes.new_child()
        is_recursive = cursor.accept_word("RECURSIVE") or self.dialect in ("tsql", "oracle", "db2", "snowflake")
        if cursor.accept_word("XMLNAMESPACES"):
            cursor.consume_token()
            cursor.accept_word(",")
        while cursor.is_at_cte():
            name = cursor.consume_token().name
            if cursor.peek_token(1).word == "AS":
                cursor.accept_group()
            cursor.skip_words(("AS", "NOT", "MATERIALIZED"))
            body = cursor.consume_token()
            # Unless it is recursive, `WITH orders AS (SELECT * FROM orders)` reads the real table.
            if is_recursive and any(token.word == "UNION" for token in body.children):
                self.ctes[name] = None
            self.ctes[name] = self._read_group(body, is_query=True)
            cursor.accept_word(",")
        self._check_query_start()

    def _read_targets(self) -> list[FromItem]:
        cursor = self.cursor
        # `INSERT(...)` and `UPDATE(...)` are functions, and `MERGE JOIN` is a hint.
        following = cursor.peek_token(1)
        is_inline_view = following.first_child.word == "SELECT"
        if cursor.peek_token().word not in _DML_VERBS or not (following.name or is_inline_view):
            return []
        if following.word in ("JOIN", "UNION"):
            return []
        self.verb = self.clause = cursor.consume_token().word
        self.references.events |= _TRIGGER_EVENTS & {self.verb}
        if cursor.accept_word("TOP"):
            cursor.consume_token()
        elif cursor.peek_token(1).word == "SCHEMA" and cursor.accept_word("WITH"):
            cursor.seek_word("EVOLUTION")
        elif self.verb == "INSERT" and cursor.accept_word("OR"):
            cursor.consume_token()
        is_overwrite = cursor.accept_word("OVERWRITE")
        if self.verb == "INSERT" and cursor.accept_word("ALL", "FIRST"):
            return []  # Each target follows an INTO.
        if is_overwrite and "DIRECTORY" in (cursor.peek_token().word, cursor.peek_token(1).word):
            return self._read_directory_target()
        cursor.skip_words(_TARGET_MODIFIERS)
        targets = [self._take_from_item(is_target=True)]
        while self.verb == "DELETE" and cursor.accept_word(",", ".", "*"):  # MySQL's `DELETE a.*, b FROM ...`
            if cursor.peek_token(-1).word == ",":
                targets.append(self._take_from_item(is_target=True))
        self.is_in_table_list = self.verb == "UPDATE"
        if self.verb == "INSERT":
            if cursor.peek_token().first_child.word not in QUERY_KEYWORDS:
                cursor.accept_group()
            if cursor.peek_token(1).kind is TokenKind.END_OF_INPUT:
                self._check_query_start()
        return [target for target in targets if target]

    def _read_directory_target(self) -> list[FromItem]:
        self.cursor.seek_word("DIRECTORY")
        if self.cursor.peek_token().is_string:
            return [FromItem(make_file_reference(self.cursor.consume_token().text, is_directory=True))]
        self.references.unresolved.add(UnresolvedReason.WRITES_FILES)
        return []

    def _read_into(self) -> None:
        cursor = self.cursor
        if cursor.accept_word("OUTFILE", "DUMPFILE"):
            self.references.unresolved.add(UnresolvedReason.WRITES_FILES)
        elif self.clause in ("INSERT", "OUTPUT"):
            self.references.add_write(cursor.consume_token().name)
        elif self.clause == "SELECT" and self.references.can_select_into_table:
            is_temporary = cursor.peek_token(1).word != "FROM" and cursor.accept_word("TEMP", "TEMPORARY")
            cursor.skip_words(("UNLOGGED", "TABLE"))
            self.references.created = CreatedObject("temporary" if is_temporary else "table", cursor.peek_token().name)
            self.references.add_write(cursor.consume_token().name)

    def _read_from_item(self) -> None:
        if item := self._take_from_item():
            self.from_items.append(item)
            if item.alias:
                self.aliases.add(item.alias)

    def _take_from_item(self, *, is_target: bool = False) -> FromItem | None:
        cursor = self.cursor
        has_columns = is_target and self.verb == "INSERT"
        self._skip_table_modifiers()
        token = cursor.peek_token()
        if token.word == "VALUES":
            self.is_in_table_list = False
            return None
        if token.is_group:
            item = self._read_bracketed_item(cursor.consume_token())
        elif token.is_string:
            self.references.add_file_reads([cursor.consume_token()])
            return None
        elif not token.name or token.word in _RESERVED_TABLE_NAMES:
            if not cursor.accept_word(":"):  # A colon marks a table variable.
                self.references.unresolved.add(UnresolvedReason.STATEMENT)
            return None
        elif self._is_at_function(has_columns):
            cursor.consume_token()
            arguments = cursor.consume_token()
            if arguments.first_child.word != "BULK":
                self._read_group(arguments, is_query=False)
            item = FromItem(read_table_function(token.name, arguments.children, self.references))
        else:
            item = self._resolve_name(cursor.consume_token(), is_target)
        return item if has_columns else item._replace(alias=self._take_alias())

    def _skip_table_modifiers(self) -> None:
        cursor = self.cursor
        cursor.skip_words(("LATERAL", "ONLY"))
        following = cursor.peek_token(1)
        is_change_table = cursor.peek_token().word in ("FINAL", "NEW", "OLD") and following.word == "TABLE"
        if is_change_table or cursor.accept_word("{"):  # The brace is ODBC's `{oj a LEFT JOIN b ...}`.
            cursor.consume_token()
        elif self.dialect == "databricks" and following.name and following.word not in _RESERVED_ALIASES:
            cursor.accept_word("STREAM")

    def _is_at_function(self, has_columns: bool) -> bool:
        name, arguments = self.cursor.peek_token(), self.cursor.peek_token(1)
        if has_columns:
            return name.word in ("OPENQUERY", "OPENROWSET", "OPENDATASOURCE", "IDENTIFIER")
        first = arguments.first_child
        return arguments.is_group and (first.word or first.text) not in _TABLE_HINTS

    def _read_bracketed_item(self, group: Token) -> FromItem:
        first = group.first_child
        if first.word in QUERY_KEYWORDS or (first.is_slot and len(group.children) == 1):
            return FromItem(self._read_group(group, is_query=True), is_query=True)
        joined = _QueryScope(group.children, self.references, self.ctes)
        joined.is_in_table_list = True
        joined._read_from_item()
        joined._read_clauses()
        self.from_items += joined.from_items
        return FromItem(None, is_query=True)

    def _resolve_name(self, token: Token, is_target: bool) -> FromItem:
        name = token.name
        # Only T-SQL changes a table through a CTE.
        if name in self.ctes and (not is_target or self.dialect == "tsql"):
            return FromItem(self.ctes[name], is_query=True)
        if (
            self.dialect in ("bigquery", "redshift")
            and self.cursor.peek_token(-2).word == ","
            and name[:-1] in self.aliases
        ):
            return FromItem(None)  # A nested column.
        return FromItem(get_target(token, self.dialect))

    def _take_alias(self) -> Name:
        cursor = self.cursor
        following = cursor.peek_token()
        if cursor.accept_word("AS") or (
            following.name and following.word not in _RESERVED_ALIASES and not following.is_slot
        ):
            return cursor.consume_token().name
        return cursor.peek_token(-1).name[-1:]

    def _record_change(self, verb: str, target: FromItem) -> None:
        """A FROM item that repeats the target of an UPDATE or a DELETE is that target, and no read."""
        if verb in ("UPDATE", "DELETE") and (item := find_repeated_target(verb, target, self.from_items, self.dialect)):
            self.from_items.remove(item)
            target = item
        if not target.table:
            if target.is_query:
                self.references.unresolved.add(UnresolvedReason.INDIRECT_WRITE)
            return
        if verb == "DELETE":
            self.references.add_clear(target.table)
        else:
            self.references.add_write(target.table)
        if self.is_returning:
            self.references.add_read(target.table)


def _is_operand_end(token: Token) -> bool:
    """Return whether no operand can follow `token`, so that a slot after it must be a clause."""
    return token.kind is not TokenKind.SYMBOL and token.word not in _OPERAND_PREFIXES
