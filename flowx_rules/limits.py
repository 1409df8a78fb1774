"""Limits that several packages share, and those of the rule engine and the frontends."""

# Size of one file. A larger one is refused.
FILE_BYTES = 256 * 2**20
# Unpacked size of what is read from one zip or dacpac. A larger one is refused.
UNPACKED_ZIP_BYTES = 512 * 2**20
# Nesting of JSON. A deeper definition is invalid.
JSON_NESTING = 100
# Size of all values that the expressions of one ARM template produce. A larger template is invalid.
ARM_EXPANSION = 32 * 2**20
# Rows in a `--rows` file. A longer one is refused.
LOOKUP_ROWS = 100_000
# Pipeline runs and activity runs in all history files together. More are refused.
HISTORY_RUNS = 1_000_000
# JSON objects and arrays in one history file. A file with more is skipped with a warning.
HISTORY_FILE_CONTAINERS = 4_000_000

# Nesting of an expression. In a pipeline a deeper one is a slot, and in an ARM template or a rule it is an error.
EXPRESSION_NESTING = 100
# Characters in a string. In a pipeline a longer one is a slot, and in a rule it is an error.
VALUE_LENGTH = 65_536
# Characters in an array or an object. A larger one is a slot.
COLLECTION_LENGTH = 2_000_000
# Alternative values of one activity's expressions. Further ones are slots.
ALTERNATIVES = 256
# Known items in one loop. With more, the item is a slot.
LOOP_ITEMS = 5_000
# Unparsable statements in a data flow, after which the rest is not read.
UNREADABLE_FLOW_STATEMENTS = 100

# Rows that rules derive, in all relations together.
DERIVED_ROWS = 3_000_000
# Steps of one rule: rows visited, calls made and characters built.
RULE_STEPS = 150_000_000
# Rounds of one recursion in rules.
RULE_ROUNDS = 100_000
# Conditions in one rule.
RULE_CONDITIONS = 64
# Variables, values and operations in one rule.
RULE_TERMS = 500
# Columns of a relation.
RELATION_COLUMNS = 32
# Bits of an integer in a rule.
INTEGER_BITS = 64
# Partial bindings that a why-not search tries for one rule. The answer says when it stops there.
WHY_NOT_ATTEMPTS = 100_000

# Characters in a brief, unless `--budget` is given.
BRIEF_CHARACTERS = 28_000
# Characters in an MCP reply. A longer one is truncated, and says where.
REPLY_CHARACTERS = 60_000
# Seconds that a command waits for another one to release an output directory.
LOCK_SECONDS = 60
