"""Spans of the source, and the values that they spell."""
