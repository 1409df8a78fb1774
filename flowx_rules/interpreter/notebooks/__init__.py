"""Connects the notebook interpreter to the factory: stores, locations and repository-wide definitions."""
