"""Which spans of the source to copy."""
