"""The limits of ARM template evaluation."""

# Iterations of one `copy` loop. Azure has the same limit.
COPY_ITERATIONS = 800
# Items in the result of `range()`. Azure has the same limit.
RANGE_LENGTH = 10_000
# Levels of nested and linked templates.
TEMPLATE_NESTING = 20
