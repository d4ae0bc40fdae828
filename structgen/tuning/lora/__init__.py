"""Trains a LoRA adapter for a GGUF model. Only `network` and `trainer` need torch."""
