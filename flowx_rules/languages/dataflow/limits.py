"""Limits of the data flow reader."""

# Characters in one argument of a transformation, such as a `mapColumn` list. A longer one is a column gap.
ARGUMENT_LENGTH = 400_000
# Flowlet calls per activity run, nested calls included. Further calls are a blind spot.
FLOWLET_CALLS = 1_000
# Depth of nested flowlet calls.
FLOWLET_DEPTH = 32
# A regular expression is evaluated only on a text of at most this many characters.
REGEX_SUBJECT_LENGTH = 128
# Repetition operators (`*`, `+`, `{n}`) in an evaluated regular expression.
REGEX_REPETITIONS = 3
# Groups and optional items in an evaluated regular expression.
REGEX_OPERATORS = 6
# Columns of one stream. A wider stream is a column gap.
STREAM_COLUMNS = 20_000
# Subexpressions and dependencies that are computed for one transformation.
TRANSFORMATION_STEPS = 500_000
