"""Labelled records, from JSON Lines, a table with a column for each field, or a corrected output."""

from structgen.pipeline.labels.reader import Label, Labels, read_labels

__all__ = ["Label", "Labels", "read_labels"]
