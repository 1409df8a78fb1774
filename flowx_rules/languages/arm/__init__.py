"""The ARM template expression language."""
