"""Which value to take where the grammar leaves a choice."""
