"""Files to text that keeps its tables and its places on the page, and long texts to their parts."""

from structgen.documents.document import Box, Document, Word
from structgen.documents.printed import Ocr
from structgen.documents.reading import page_sizes, read, render_page

__all__ = ["Box", "Document", "Ocr", "Word", "page_sizes", "read", "render_page"]
