"""A running llama-server."""
