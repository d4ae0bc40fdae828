"""The text of a pattern, in each dialect, to a term."""
