"""Outcomes as files, and the journal by which a run is resumed."""
