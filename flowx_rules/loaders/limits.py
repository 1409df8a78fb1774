"""The limits of the loaders."""

# Files in one directory tree or archive.
REPOSITORY_FILES = 500_000
# SQLite instructions for the seed data and the queries of one database.
SEED_STEPS = 10_000_000
# Instructions of one statement, multiplied by the length of the longest cell. This bounds the size of a sort.
SEED_STATEMENT_BYTES = 2_000_000_000
# Statements that are applied to one database, including loop iterations and procedure bodies.
SEED_STATEMENTS = 100_000
# Characters that sqlglot parses and generates for one database. A plain `INSERT ... VALUES` does not count.
SEED_PARSED_CHARACTERS = 2_000_000
# Rows in one table or result.
SEED_ROWS = 100_000
# Rows that are inserted into all tables of one database.
SEED_INSERTED_ROWS = 300_000
# Size of one database.
SEED_DATABASE_BYTES = 256 * 2**20
# Levels of procedure calls, function calls and views.
SEED_NESTING = 16
