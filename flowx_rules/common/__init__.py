"""Utilities that know nothing of Data Factory."""
