"""Whether this build of llama.cpp would crash in its kernels for Intel's AMX.

GCC before 13.3 optimises the set-up of the tiles away (GCC bug 114098), so the first batch on quantised
weights is an illegal instruction. Debian 12 and Ubuntu 22.04 have such a compiler, and pip compiles for the
processor at hand.
"""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

import llama_cpp
from llama_cpp._ggml import libggml

from structgen.llama.native.library import logger

_GCC_STAMP = re.compile(rb"GCC: \([^)]*\) (\d+)\.(\d+)")
_FIRST_SOUND_GCC = (13, 3)


@cache
def is_broken() -> bool:
    has_amx = b"AMX_INT8 = 1" in llama_cpp.llama_print_system_info()
    if broken := has_amx and is_from_old_gcc(Path(libggml._name).read_bytes()):
        logger.warning(
            "AMX is off, as an old GCC built llama.cpp; for more speed, build it with 13.3 or later"
        )
    return broken


def is_from_old_gcc(library: bytes) -> bool:
    """By the stamps that compilers leave. The C runtime's start-up files add one of an earlier GCC."""
    versions = [(int(major), int(minor)) for major, minor in _GCC_STAMP.findall(library)]
    return b"clang version" not in library and max(versions, default=_FIRST_SOUND_GCC) < _FIRST_SOUND_GCC
