"""Limits of the SQL reader. Input that exceeds one is reported as a blind spot."""

# Nested brackets, and nested blocks.
NESTING_DEPTH = 100
# Dynamic SQL that runs dynamic SQL.
DYNAMIC_SQL_DEPTH = 8
# Nested procedures, functions, views and triggers. SQL Server has the same limit.
CALL_DEPTH = 32
# Steps of one analysis of a script or a procedure call. A statement of ordinary size takes about 50.
ANALYSIS_STEPS = 2_000_000
# Combinations of branches in one value, above which only enough to cover each branch are kept.
BRANCH_COMBINATIONS = 32
# Alternatives of one value, over all branches and control rows.
VALUE_ALTERNATIVES = 2_000
# Nested `:r` includes of a SQLCMD script.
INCLUDE_DEPTH = 16
# Characters of a SQLCMD script after its includes and variables are expanded, beyond its own length.
EXPANSION_CHARACTERS = 32 * 2**20
# Times that an analysis is repeated because seed rows have led to further queries of seed rows.
SEED_QUERY_ROUNDS = 3
# Characters that are tokenized at once: one text of an activity, or one batch of a file.
TEXT_CHARACTERS = 4_000_000
# Characters in one SQL file. A longer one is not read.
SCRIPT_CHARACTERS = 50_000_000
# CREATE, ALTER and DROP statements in one SQL file, or objects in one dacpac. With more, it is not read.
SCRIPT_DEFINITIONS = 200_000
# Tags and attributes in a `.sqlproj` file or in the `model.xml` of a dacpac. With more, it is not read.
XML_NODES = 6_000_000
