"""Damages the headers of small GGUF files, and runs each file in a process of its own.

    python -m fuzz.headers SECONDS [SEED]

A file has to generate or give one of our errors. One that does anything else is kept, and named.
"""

import os
import random
import signal
import sys
import tempfile
import time
import warnings
from contextlib import suppress
from pathlib import Path

import gguf

import structgen
from tests.llama import tiny

NUMBERS = [0, 1, 2, 3, 7, 31, 33, 64, 255, 513, 2**16, 2**24, 2**31 - 1, 2**31, 2**32 - 1]


def places(path: Path) -> list[int]:
    """Offsets in the header, where a token counts for little since there are so many."""
    reader = gguf.GGUFReader(path)
    fields = [*reader.fields.values(), *(tensor.field for tensor in reader.tensors)]
    sizes = ((field.offset, sum(part.nbytes for part in field.parts)) for field in fields)
    return [offset + index for offset, size in sizes for index in range(min(size, 160))]


def damaged(data: bytes, offsets: list[int], generator: random.Random) -> bytes:
    result = bytearray(data)
    for offset in generator.sample(offsets, generator.choice([1, 1, 2])):
        number = generator.choice(NUMBERS).to_bytes(4, "little")[: generator.choice([1, 4])]
        result[offset : offset + len(number)] = number
    return bytes(result)


def survives(path: Path) -> bool:
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    signal.alarm(20)
    with suppress(structgen.StructgenError), structgen.load(path, n_ctx=256, n_threads=1) as model:
        structgen.generate(list[bool], "hello é", model=model, max_tokens=8, calibrate=False)
    os._exit(0)


def main(seconds: int, seed: int = 0) -> int:
    import structgen.generation.backends.local.backend  # noqa: F401 (once, and not in every child)

    warnings.simplefilter("ignore")
    folder, generator = Path(tempfile.mkdtemp()), random.Random(seed)
    writers = (tiny.write_model, tiny.write_recurrent_model, tiny.write_encoder)
    paths = [write(folder / f"{write.__name__}.gguf") for write in writers]
    originals = [(path.read_bytes(), places(path)) for path in paths]
    deadline, runs, faults = time.monotonic() + seconds, 0, 0
    while time.monotonic() < deadline:
        (path := folder / f"{runs}.gguf").write_bytes(damaged(*generator.choice(originals), generator))
        runs += 1
        if survives(path):
            path.unlink()
        else:
            faults += 1
            print(path, flush=True)
    print(f"{faults} faults in {runs} files")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
