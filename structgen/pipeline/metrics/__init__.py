"""How an extracted value is compared with its label, and the figures that follow."""
