"""The limits of `pull`."""

# Retries of one request after a 429, a server error or a connection error.
REQUEST_RETRIES = 8
# Pages of one list or query.
REPLY_PAGES = 100_000
# Polls of one long-running Fabric operation.
OPERATION_POLLS = 120
# Distinct parameter sets of one pipeline whose activity runs one pull downloads.
SAMPLED_RUNS = 20
# Hours for which the downloads of an interrupted pull are reused.
RESUME_HOURS = 24
