"""A model's name to a GGUF file: find, download, convert, cache."""

from structgen.hub.cache import cache_folder
from structgen.hub.names import DEFAULT_MODEL, resolve
from structgen.hub.selection import ModelFiles

__all__ = ["DEFAULT_MODEL", "ModelFiles", "cache_folder", "resolve"]
