"""Parsers and evaluators. They read no files."""
