"""From labelled records to a tuned folder, which `generation.tuned` runs."""
