"""Check the records of a run on a page in the browser, and keep the corrections as labels."""

from structgen.review.entry import corrected_table, review

__all__ = ["corrected_table", "review"]
