"""Runs a request on any backend: the plan, splitting, validation and asking again."""
