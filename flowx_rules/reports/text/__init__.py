"""Plain text output."""
