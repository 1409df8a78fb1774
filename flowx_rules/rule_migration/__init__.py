"""Migrates the rule files that users wrote or copied under flowx-rules 0.1.0 (rule format version 1)."""
