"""Loads every export format into the factory model."""

from flowx_rules.loaders.factory.reader import LoadedRepository, read_export, read_repository

__all__ = ["LoadedRepository", "read_export", "read_repository"]
