"""The kinds of output: text, JSON and tool calls. `kinds.output_of` decides which one a request has."""
