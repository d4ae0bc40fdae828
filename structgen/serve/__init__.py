"""An OpenAI-compatible server for one model. It needs the extra `serve`.

app = structgen.serve.create_app(structgen.load(), api_key="...")     # for any ASGI server
"""

from structgen.serve.app import create_app
from structgen.serve.limits import ServerLimits

__all__ = ["ServerLimits", "create_app"]
