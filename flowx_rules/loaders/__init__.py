"""Reads the user's files into the model."""
