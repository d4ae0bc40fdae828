"""What the model reads: the schema as text, examples and chat templates."""
