"""Learning from labelled records, and running the folder that holds what was learnt.

The public ways in are `structgen.pipeline.tune` and a folder's name given to `structgen.load`.
"""
