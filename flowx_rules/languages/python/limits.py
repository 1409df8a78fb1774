"""Limits of the analysis of notebooks and Python files."""

# Characters of code in one notebook or Python file.
SOURCE_LENGTH = 2_000_000
# Statements, calls and merged variables in one run of a notebook, with all the code that it calls.
STEPS = 500_000
# The same, for further runs of a notebook that has already reached that limit.
STEPS_AFTER_TRUNCATION = 5_000
# The steps that each distinct access and each SQL statement count as.
STEPS_PER_ACCESS = 10
# Nested function calls, imports and notebook runs.
CALL_DEPTH = 40
# Activations of one recursive function whose arguments are unknown.
SYMBOLIC_RECURSION_DEPTH = 2
# Merges of branches in a call, after which a function that cannot access data is skipped, with an unknown result.
MERGES_PER_PURE_CALL = 20
# Iterations of one loop over known items.
LOOP_ITERATIONS = 5_000
# Numbers in a `range` that is unrolled. A longer one yields an unknown number.
RANGE_LENGTH = 100
# Items in one list or dictionary.
COLLECTION_LENGTH = 100_000
# Characters in one string.
STRING_LENGTH = 1_000_000
# Bits in one integer.
INTEGER_BITS = 128
# Possible values of one variable. With more, the value is unknown.
ALTERNATIVES = 64
# Functions or classes in a dictionary that are all followed when the key is unknown.
DISPATCH_TARGETS = 12
# Branch conditions that are remembered for one possible value.
GUARD_CONDITIONS = 8
# Upper bound on the backtracking of one regular expression match. Above it, the result is unknown.
REGEX_BACKTRACKING = 10_000_000
