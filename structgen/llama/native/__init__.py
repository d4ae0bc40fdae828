"""The side that faces C: the library and its devices, who owns its memory, and its records."""
