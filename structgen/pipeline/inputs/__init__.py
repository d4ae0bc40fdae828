"""Records and labels, from the files and Python values that people have."""
