"""A tuned folder as a model: its base, shown examples and steered by priors, with calibrated confidence.

`pipeline.tuning` fits all of this. Here it is only read and applied, with neither torch nor a CRF library.
"""

import os

MANIFEST = "structgen-tuned.json"


def is_tuned(name: str | os.PathLike[str]) -> bool:
    """The name may be a URL or any other text, for some of which pathlib would raise."""
    return os.path.isfile(os.path.join(os.path.expanduser(name), MANIFEST))  # noqa: PTH111, PTH113, PTH118
