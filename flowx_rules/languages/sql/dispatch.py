"""Reads the references of one statement, by its first word."""

from collections.abc import Callable, Sequence

from flowx_rules.languages.sql import bulk, ddl
from flowx_rules.languages.sql.effects import UnresolvedReason
from flowx_rules.languages.sql.names import Name, parse_word_set, split_name
from flowx_rules.languages.sql.queries import QUERY_KEYWORDS, read_query
from flowx_rules.languages.sql.references import NamespaceChange, SqlReferences
from flowx_rules.languages.sql.tokens import Cursor, Token, TokenKind, make_keyword, split_tokens

_VERB_SYNONYMS = {
    "UPSERT": "INSERT",
    "REPLACE": "INSERT",
    "INS": "INSERT",
    "UPD": "UPDATE",
    "DEL": "DELETE",
    "PERFORM": "SELECT",
}
_DML_KEYWORDS = QUERY_KEYWORDS | {*_VERB_SYNONYMS, "FROM"}
_CONDITION_VERBS = parse_word_set("IF ELSIF ELSEIF WHILE WHEN CASE FOR FOREACH FORALL UNTIL")
_EXPRESSION_VERBS = _CONDITION_VERBS | parse_word_set("RETURN PRINT OPEN CURSOR RAISE EXIT ASSERT DECLARE LET")
_VERBS_WITHOUT_LINEAGE = parse_word_set("""
    END TRAN TRANSACTION DISTRIBUTED WORK START COMMIT ROLLBACK SAVE SAVEPOINT RELEASE RAISERROR THROW SIGNAL RESIGNAL
    CLOSE DEALLOCATE GRANT REVOKE DENY WAITFOR DBCC BREAK CONTINUE LEAVE ITERATE CHECKPOINT REVERT RECONFIGURE ENABLE
    DISABLE NULL ANALYZE VACUUM OPTIMIZE REINDEX COLLECT COMMENT LOCK LOCKING UNLOCK SHOW DESCRIBE DESC RESET UNSET GET
    MSCK PRAGMA LANGUAGE GOTO FETCH UNCACHE CLEAR FSCK REORG REPAIR EXPLAIN CONVERT ADD LIST REMOVE SYNC GENERATE KILL
    BACKUP
""")


def read_references(tokens: Sequence[Token], dialect: str, *, is_in_routine: bool = False) -> SqlReferences:
    """Return what the statement `tokens` names. Calls, variables and dynamic SQL are left to the interpreter."""
    references = SqlReferences(dialect, is_in_routine)
    cursor = Cursor(tokens)
    head = cursor.consume_token()
    verb = head.word
    if verb == "REPLACE" and cursor.peek_token().word in ("VIEW", "TABLE"):
        ddl.read_create(cursor, references)
    elif verb == "DECLARE" and (cursor.peek_token().word, cursor.peek_token(1).word) == ("GLOBAL", "TEMPORARY"):  # Db2
        ddl.read_create(Cursor(tokens[2:]), references)
    elif verb in _DML_KEYWORDS or head.is_group:
        _read_dml(cursor, references)
    elif verb in _READERS:
        _READERS[verb](cursor, references)
    elif verb in _EXPRESSION_VERBS:
        read_query(cursor.get_remaining(), references)
        if verb in _CONDITION_VERBS and tokens[-1].is_slot and _is_condition_end(tokens[-2]):
            references.unresolved.add(UnresolvedReason.RUN_TIME)
    elif verb not in _VERBS_WITHOUT_LINEAGE:
        references.unresolved.add(UnresolvedReason.RUN_TIME if head.is_slot else UnresolvedReason.STATEMENT)
    return references


def is_known_verb(verb: str) -> bool:
    return verb in _DML_KEYWORDS or verb in _READERS or verb in _EXPRESSION_VERBS or verb in _VERBS_WITHOUT_LINEAGE


def _is_condition_end(token: Token) -> bool:
    """Return whether a condition can end at `token`, so that a slot after it must be the body."""
    return token.kind in (TokenKind.GROUP, TokenKind.STRING, TokenKind.NUMBER) or token.word == "NULL"


def _read_dml(cursor: Cursor, references: SqlReferences) -> None:
    verb = cursor.peek_token(-1).word
    if verb == "UPDATE" and cursor.accept_word("STATISTICS"):
        return
    if (
        verb in ("UPDATE", "DELETE", "INSERT", "MERGE")
        and not cursor.peek_token().name
        and not cursor.peek_token().is_group
    ):
        references.unresolved.add(UnresolvedReason.STATEMENT)
    if verb in _VERB_SYNONYMS:
        read_query([make_keyword(_VERB_SYNONYMS[verb]), *cursor.get_remaining()], references)
    else:
        read_query(cursor.tokens, references)


def _read_use(cursor: Cursor, references: SqlReferences) -> None:
    dialect = references.dialect
    if dialect == "snowflake" and cursor.accept_word("WAREHOUSE", "ROLE", "SECONDARY"):
        return
    scope = (
        cursor.consume_token().word
        if cursor.peek_token(1).kind is not TokenKind.END_OF_INPUT and dialect != "tsql"
        else ""
    )
    name = _parse_namespace_name(cursor.consume_token(), dialect)
    if not name:
        references.unresolved.add(UnresolvedReason.DEFAULT_SCHEMA)
    elif len(name) > 1:
        references.namespace = NamespaceChange(name[-2], name[-1])
    elif dialect == "snowflake" and scope != "SCHEMA":
        references.namespace = NamespaceChange(name[0], "PUBLIC")
    elif (dialect in ("tsql", "generic") and scope != "SCHEMA") or scope == "CATALOG":
        references.namespace = NamespaceChange(name[0], "")
    else:
        references.namespace = NamespaceChange(schema=name[0])


def _read_set(cursor: Cursor, references: SqlReferences) -> None:
    cursor.skip_words(("SESSION", "LOCAL", "CURRENT"))
    if cursor.peek_token().word == "CATALOG" and references.dialect == "databricks":
        _read_use(cursor, references)
    elif cursor.accept_word("SEARCH_PATH", "SCHEMA", "CURRENT_SCHEMA"):
        cursor.accept_word("TO", "=")
        names = [
            _parse_namespace_name(Cursor(entry).peek_token(), references.dialect)
            for entry in split_tokens(cursor.get_remaining(), (",",))
        ]
        schemas = [name[-1] for name in names if name and name[-1] not in ("$user", "pg_catalog", "pg_temp", "default")]
        references.namespace = NamespaceChange(None, schemas[0] if schemas else "", tuple(schemas[1:]))
    else:
        read_query(cursor.get_remaining(), references)


def _parse_namespace_name(token: Token, dialect: str) -> Name:
    return split_name(token.text, dialect) if token.is_string else token.name


_READERS: dict[str, Callable[[Cursor, SqlReferences], None]] = {
    "CREATE": ddl.read_create,
    "ALTER": ddl.read_create,
    "TRUNCATE": ddl.read_truncate,
    "DROP": ddl.read_drop,
    "RENAME": ddl.read_rename,
    "REFRESH": ddl.read_refresh,
    "CACHE": ddl.read_cache,
    "RESTORE": ddl.read_restore,
    "COPY": bulk.read_copy,
    "BULK": bulk.read_copy,
    "LOAD": bulk.read_load,
    "APPLY": bulk.read_apply_changes,
    "USE": _read_use,
    "DATABASE": _read_use,
    "SET": _read_set,
}
