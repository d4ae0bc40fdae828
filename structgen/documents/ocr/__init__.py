"""The picture of a page to characters, by the models that come with RapidOCR.

The `models` find lines and read them. They say little about where a character is, so `ink` measures that, and
`perspective` takes out the distortion of a photograph. `page` puts these steps in order.
"""

from structgen.documents.ocr.models import is_installed
from structgen.documents.ocr.page import LONGEST_SIDE, recognize

__all__ = ["LONGEST_SIDE", "is_installed", "recognize"]
