"""The interpreter's limits. Past each, the values concerned become slots and the activity has a blind spot."""

# The number of times that a pipeline can occur on one call stack with new arguments.
RECURSIVE_CALLS = 3

# Each budget has an amount that is reserved for every pipeline, and a pool that the pipelines of a factory share.
# The distinct invocations that a pipeline's calls create.
RESERVED_INVOCATIONS = 500
SHARED_INVOCATIONS = 30_000
# The iterations of a pipeline's loops, over all its invocations.
RESERVED_ITERATIONS = 1_000
SHARED_ITERATIONS = 100_000
# The additional evaluations that unknown conditions cause in a pipeline.
RESERVED_PATHS = 500
SHARED_PATHS = 20_000
# Each supplied, seeded or recorded Lookup row adds this amount to each pool.
SHARED_PER_ROW = 20
# An invocation costs one more unit for each multiple of this length of its arguments.
ARGUMENT_LENGTH_PER_INVOCATION = 1_000
