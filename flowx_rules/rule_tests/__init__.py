"""The runner of golden cases."""
