"""The types that JSON writes as a number or a string."""
