"""The migration plan: pipelines in waves that are balanced by effort and ordered by dependency."""
