"""Structural clone detection."""
