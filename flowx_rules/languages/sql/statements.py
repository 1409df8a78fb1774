"""Splits tokens into statements. Semicolons are optional, so the keywords that start a statement split it too."""

from collections.abc import Iterator, Sequence

from flowx_rules.languages.sql.names import parse_word_set
from flowx_rules.languages.sql.tokens import END_OF_BATCH, Cursor, Token, TokenKind, make_keyword

ROUTINE_KEYWORDS = parse_word_set("PROC PROCEDURE FUNCTION TRIGGER PACKAGE MACRO")
_OTHER_OBJECT_KINDS = parse_word_set("""
    TABLE VIEW SYNONYM INDEX SCHEMA DATABASE SEQUENCE STATISTICS TYPE USER ROLE LOGIN SESSION STAGE TASK STREAM PIPE
    FORMAT SOURCE CREDENTIAL KEY PARTITION COLUMN CONSTRAINT WAREHOUSE CATALOG VOLUME WIDGET VARIABLE
""")
_MAX_PREAMBLE_TOKENS = 12  # As in `CREATE ALGORITHM = MERGE DEFINER = a@b SQL SECURITY DEFINER VIEW`.

_DML_VERBS = parse_word_set("SELECT INSERT UPDATE DELETE MERGE")
_STATEMENT_KEYWORDS = _DML_VERBS | parse_word_set("""
    WITH TRUNCATE DROP CREATE ALTER EXEC EXECUTE CALL DECLARE SET IF ELSE WHILE BEGIN END RETURN PRINT RAISERROR THROW
    OPEN CLOSE FETCH DEALLOCATE COMMIT ROLLBACK SAVE USE GRANT REVOKE DENY WAITFOR BULK DBCC GOTO BREAK CONTINUE COPY
    RENAME
""")
# A statement may follow these with no semicolon.
_BLOCK_KEYWORDS = parse_word_set("BEGIN TRY CATCH ATOMIC THEN LOOP DO REPEAT EXCEPTION { }")
_BEGIN_STATEMENTS = parse_word_set("TRAN TRANSACTION DISTRIBUTED DIALOG CONVERSATION")
_SEMICOLON_TERMINATED = (_STATEMENT_KEYWORDS - {"IF", "WHILE"}) | parse_word_set("""
    REPLACE UPSERT UNLOAD LOAD SHOW COMMENT PERFORM RAISE CACHE UNCACHE FROM EXPLAIN DESCRIBE DESC APPLY REFRESH LET
    SIGNAL
""")
_CONTINUATION_KEYWORDS = parse_word_set("UNION ALL EXCEPT INTERSECT AS FOR THEN OR , BULK GRANT REVOKE DENY")
_STANDARD_CONTINUATION_KEYWORDS = _CONTINUATION_KEYWORDS | parse_word_set("MINUS DISTINCT DO KEY NAME IS")
_EXPECTED_KEYWORDS = {
    "WITH": _DML_VERBS,
    "INSERT": parse_word_set("SELECT VALUES EXEC EXECUTE"),
    "UPDATE": parse_word_set("SET"),
}
_DECLARE_SECTION_DIALECTS = parse_word_set("oracle postgres redshift snowflake")
# Outside T-SQL, these pairs of words start a statement even if the previous one has no semicolon.
_STATEMENT_PREFIXES = {
    "INSERT": parse_word_set("INTO OVERWRITE ALL"),
    "DELETE": parse_word_set("FROM"),
    "MERGE": parse_word_set("INTO"),
    "TRUNCATE": parse_word_set("TABLE"),
    "DROP": parse_word_set("TABLE VIEW"),
    "CREATE": parse_word_set("TABLE VIEW OR"),
    "ALTER": parse_word_set("TABLE"),
}
_SPLITTABLE_VERBS = _DML_VERBS | parse_word_set("WITH TRUNCATE DROP CREATE ALTER CALL COMMIT USE")


def read_object_kind(cursor: Cursor) -> str:
    """Advance past the keyword that says what CREATE, ALTER or DROP acts on, and return it."""
    for offset in range(_MAX_PREAMBLE_TOKENS):
        word = cursor.peek_token(offset).word
        if word in ROUTINE_KEYWORDS or word in _OTHER_OBJECT_KINDS:
            cursor.index += offset + 1
            return word
        if word == ";":
            break
    return ""


def split_statements(tokens: Sequence[Token], dialect: str) -> Iterator[Sequence[Token]]:
    """Yield the tokens of each statement.

    A routine with its body is one statement. The condition of an IF or a loop is a statement of its own, and so are
    a label, ELSE, a batch separator, and T-SQL's BEGIN and END with their TRY or CATCH.
    """
    cursor = Cursor(tokens)
    is_declaring = False
    while cursor:
        start, head = cursor.index, cursor.consume_token()
        if dialect in _DECLARE_SECTION_DIALECTS and head.word in ("DECLARE", "BEGIN"):
            is_declaring = head.word == "DECLARE"
        if _is_label(Cursor(tokens, start)):
            cursor.consume_token()
        elif dialect == "tsql" and head.word in ("BEGIN", "END"):
            if cursor.peek_token().word in _BEGIN_STATEMENTS and not _is_label(cursor):
                _skip_statement(cursor, dialect)
                continue
            if cursor.accept_word("ATOMIC") and cursor.accept_word("WITH"):
                cursor.consume_token()
            cursor.accept_word("TRY", "CATCH")
        elif head.word == ";" or head.word in _BLOCK_KEYWORDS:
            continue
        elif head.word not in (END_OF_BATCH, "ELSE"):
            cursor.index = start
            if _peek_object_kind(cursor) not in ROUTINE_KEYWORDS:
                _skip_statement(cursor, dialect)
            elif dialect == "tsql":
                _skip_tsql_routine(cursor)
            else:
                _skip_routine(cursor, dialect)
        statement = tokens[start : cursor.index]
        is_declaration = is_declaring and head.word not in _STATEMENT_KEYWORDS and head.word != END_OF_BATCH
        yield [make_keyword("DECLARE"), *statement] if is_declaration else statement


def _is_label(cursor: Cursor) -> bool:
    is_name = cursor.peek_token().kind is TokenKind.NAME
    return is_name and cursor.peek_token(1).word == ":" and cursor.peek_token(2).word not in ("=", ":")


def _peek_object_kind(cursor: Cursor) -> str:
    if (
        cursor.peek_token().word not in ("CREATE", "ALTER", "REPLACE")
        or cursor.peek_token(1).kind is not TokenKind.NAME
    ):
        return ""
    return read_object_kind(Cursor(cursor.tokens, cursor.index))


def _skip_statement(cursor: Cursor, dialect: str) -> None:
    is_assignment = cursor.peek_token(1).word == ":"
    verb = cursor.consume_token().word
    expected = frozenset() if cursor.peek_token().word == "STATISTICS" else _EXPECTED_KEYWORDS.get(verb, frozenset())
    if verb == "INSERT" and not {"ALL", "FIRST"}.isdisjoint((cursor.peek_token().word, cursor.peek_token(1).word)):
        expected = frozenset({"SELECT"})  # A multi-table INSERT has VALUES before its query.
    case_depth = 0
    tokens = cursor.tokens
    for index in range(cursor.index, len(tokens)):
        word = tokens[index].word
        if not word:
            if "VALUES" in expected and tokens[index].first_child.word in ("SELECT", "WITH"):
                expected = frozenset()  # The query of an INSERT is in brackets.
            continue
        cursor.index = index
        if word in (";", END_OF_BATCH):
            return
        if word == ":" and dialect == "tsql" and _is_label(Cursor(tokens, index - 1)):
            cursor.index -= 1
            return
        if word == "CASE":
            case_depth += 1
        elif case_depth:
            if word == "END":
                case_depth -= 1
        elif word in expected:
            expected = _EXPECTED_KEYWORDS.get(word, frozenset())
        elif (word not in _STATEMENT_KEYWORDS and word not in _BLOCK_KEYWORDS) or is_assignment:
            continue
        elif dialect == "tsql":
            if word in _STATEMENT_KEYWORDS and _is_tsql_statement_start(cursor, verb):
                return
            if word == "WITH" and cursor.is_at_cte(1):
                expected = _DML_VERBS
        elif _is_standard_statement_start(cursor, verb):
            return
    cursor.index = len(tokens)


def _is_standard_statement_start(cursor: Cursor, verb: str) -> bool:
    previous, word = cursor.peek_token(-1), cursor.peek_token().word
    if word == "LOOP":  # `FOR row IN SELECT ... LOOP`
        return True
    if verb == "DECLARE":
        return word == "BEGIN"
    if verb not in _SEMICOLON_TERMINATED:
        return verb != "FOR" or word != "SELECT"
    if verb not in _SPLITTABLE_VERBS or previous.word in _STANDARD_CONTINUATION_KEYWORDS:
        return False
    if word == "UPDATE":
        return (
            "SET" in (cursor.peek_token(2).word, cursor.peek_token(3).word)
            and verb != "ALTER"
            and previous.word != "ON"
        )
    if word == "SELECT":
        return verb not in ("CREATE", "ALTER", "WITH")
    return cursor.peek_token(1).word in _STATEMENT_PREFIXES.get(word, ())


def _is_tsql_statement_start(cursor: Cursor, verb: str) -> bool:
    previous, word, following = cursor.peek_token(-1).word, cursor.peek_token().word, cursor.peek_token(1).word
    if previous in _CONTINUATION_KEYWORDS:
        return previous == "ALL" and word != "SELECT"  # `NOCHECK CONSTRAINT ALL` does end a statement.
    match word:
        case "WITH":
            return cursor.is_at_cte(1)
        case "IF":
            is_drop_guard = verb in ("DROP", "ALTER") and following == "EXISTS" and not cursor.peek_token(2).is_group
            return not is_drop_guard and not (verb == "CREATE" and previous in _OTHER_OBJECT_KINDS)
        case "UPDATE" | "DELETE" if verb == "ALTER" and previous == "ON":
            return following not in ("CASCADE", "SET", "NO")
        case "UPDATE":
            return verb != "IF" or not cursor.peek_token(1).is_group  # A trigger's `IF UPDATE(column)`.
        case "SET":
            return previous not in ("UPDATE", "DELETE")
        case "MERGE":
            return following not in ("JOIN", "RANGE")
        case "FETCH":
            return previous not in ("ROW", "ROWS")
        case "COPY":
            return following == "INTO"
        case "RENAME":
            return following == "OBJECT"
        case "THROW":
            return verb not in _DML_VERBS or cursor.peek_token(1).kind is TokenKind.NUMBER
    return word != "CALL"


def _skip_tsql_routine(cursor: Cursor) -> None:
    """A T-SQL routine fills its batch.

    The server rejects a batch with any other statement before the routine, or with a second routine. Such a file is
    run one selection at a time, so there the routine ends with its BEGIN ... END block.
    """
    is_alone = cursor.index == 0 or cursor.peek_token(-1).word == END_OF_BATCH
    read_object_kind(cursor)
    block_end = depth = 0
    while cursor and (word := cursor.peek_token().word) != END_OF_BATCH:
        if word in ("CREATE", "ALTER") and _peek_object_kind(cursor) in ("PROC", "PROCEDURE", "FUNCTION", "VIEW"):
            is_alone = False
            break
        opens_block = word == "BEGIN" and cursor.peek_token(1).word not in _BEGIN_STATEMENTS
        if depth and (opens_block or word == "CASE"):
            depth += 1
        elif (
            opens_block and not block_end and cursor.peek_token(-1).word == "AS" and cursor.peek_token(1).word != "TRY"
        ):
            depth = 1
        elif depth and word == "END":
            depth -= 1
            block_end = cursor.index + 1
        cursor.index += 1
    if block_end and not depth and not is_alone:
        cursor.index = block_end


def _skip_routine(cursor: Cursor, dialect: str) -> None:
    """A routine ends at the first semicolon outside its BEGIN and END, and a package at the end of its batch."""
    ends_at_semicolon = read_object_kind(cursor) != "PACKAGE"
    is_declaring = False
    depth = 0
    while cursor and (word := cursor.peek_token().word) != END_OF_BATCH:
        if word == ";" and ends_at_semicolon and depth <= 0 and not is_declaring:
            return
        if word in ("IS", "AS", "DECLARE") and depth == 0 and dialect in ("oracle", "snowflake"):
            is_declaring |= word == "DECLARE" or dialect == "oracle"  # Declarations end in semicolons too.
        elif word == "BEGIN" or (word == "CASE" and cursor.peek_token(-1).word != "END"):
            if cursor.peek_token(1).word not in ("TRANSACTION", "WORK"):
                depth += 1
            is_declaring = is_declaring and word == "CASE"
        elif word == "END" and cursor.peek_token(1).word not in ("IF", "LOOP", "WHILE", "REPEAT", "FOR"):
            depth -= 1
        cursor.index += 1
