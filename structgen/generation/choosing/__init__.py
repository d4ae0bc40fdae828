"""Which value to write where the grammar leaves a choice: suggest candidates, score them, decide."""
