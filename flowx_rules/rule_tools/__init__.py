"""Commands that copy, check, document and upgrade rule files."""
