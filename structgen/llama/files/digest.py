"""The digest by which stored data recognises a model's weights."""

from __future__ import annotations

import hashlib
from pathlib import Path

from structgen.llama.files.metadata import read_header, shards

_BLOCK, _BLOCKS = 4096, 8


def weights_digest(path: Path) -> str:
    """Of evenly spread blocks of each tensor of a model or an adapter, in all its shards.

    A fine-tune of any one matrix changes it. A new name or chat template does not.
    """
    tensors = {}
    for shard in shards(path):
        header = read_header(shard)
        with shard.open("rb") as file:
            for name, size in header.sizes.items():
                hashed = hashlib.sha256()
                for offset in range(0, size, max(_BLOCK, size // _BLOCKS)):
                    file.seek(header.starts[name] + offset)
                    hashed.update(file.read(min(_BLOCK, size - offset)))
                tensors[name] = header.shapes[name], hashed.hexdigest()
    return hashlib.sha256(ascii(sorted(tensors.items())).encode()).hexdigest()[:16]
