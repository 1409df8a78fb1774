"""Evaluates queries against the control rows that a repository's scripts and data files define."""
