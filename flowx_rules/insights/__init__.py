"""Insights about a factory: the brief to write them from, their validation, and their storage."""
