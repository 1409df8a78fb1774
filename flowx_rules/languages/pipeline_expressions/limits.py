"""The limits of the pipeline expression evaluator."""

# The slots in one string. A string with more becomes a single slot.
SLOTS_PER_VALUE = 256
