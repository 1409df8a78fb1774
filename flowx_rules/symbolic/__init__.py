"""Strings with parts that are known only at run time."""
