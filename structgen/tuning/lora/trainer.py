"""The training loop. Each step follows from the seed, so a run that is continued ends as it would have."""

from __future__ import annotations

import hashlib
import math
import os
import random
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from structgen.errors import ModelError
from structgen.tuning.lora.network import ALPHA, RANK, Network, best_device
from structgen.tuning.lora.sequences import TrainingSequence

CHECKPOINT = "checkpoint.safetensors"

_LEARNING_RATE = 5e-4
_WARM_UP = 0.06
_BATCH_SIZE = 4
_TOKENS_A_PASS = 640
"""Bounds memory: a step with more takes several passes, and a sequence with more keeps no activations."""
_SORTED_STEPS = 8
"""The sequences of so many steps are grouped by length, which saves padding."""
_CHECKPOINT_SECONDS = 60.0


def train(
    base: Path,
    sequences: Sequence[TrainingSequence],
    adapter: Path,
    *,
    identity: str,
    epochs: int,
    seed: int,
    threads: int,
    progress: Callable[[int, int], object],
) -> Network:
    """Writes `adapter`, and beside it a checkpoint that a later call with the same arguments goes on from.

    `identity` stands for the base's weights. `progress` is given the steps that are done, and their number.
    """
    # With more threads than OpenMP will start, torch leaves parts of a bfloat16 product unwritten.
    limit = os.environ.get("OMP_THREAD_LIMIT", "")
    torch.set_num_threads(threads := max(1, min(threads, int(limit))) if limit.isdecimal() else threads)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = Network(base, *best_device())
    optimiser = torch.optim.AdamW(network.parameters.values(), weight_decay=0.0, fused=True)
    steps = _steps(sequences, epochs, seed)
    checkpoint = _Checkpoint(adapter.with_name(CHECKPOINT), network, optimiser, _digest(identity, steps))
    done, saved_at = checkpoint.restore(), time.monotonic()
    progress(done, len(steps))
    # On Intel's AMX, llama.cpp sets up a thread's tiles only once, and crashes after torch has reset them.
    with ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(threads,)) as own_thread:
        for number, step in enumerate(steps[done:], start=done + 1):
            optimiser.param_groups[0]["lr"] = _learning_rate(number, len(steps))
            if not own_thread.submit(_learn, network, optimiser, step).result():
                raise ModelError(
                    f"training diverged at step {number}; try another seed, or the method examples"
                )
            if number == len(steps) or time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
                checkpoint.save(number)
                saved_at = time.monotonic()
            progress(number, len(steps))
    network.export(adapter)
    return network


def _learning_rate(number: int, count: int) -> float:
    warm_up = math.ceil(_WARM_UP * count)
    return _LEARNING_RATE * min(number / warm_up, (count + 1 - number) / (count + 1 - warm_up))


def _learn(network: Network, optimiser: torch.optim.Optimizer, step: list[TrainingSequence]) -> bool:
    """False if the gradient is not finite."""
    for part in _passes(step):
        network.save_memory(any(len(sequence.tokens) > _TOKENS_A_PASS for sequence in part))
        (loss(network, part) / len(step)).backward()
    if not torch.nn.utils.clip_grad_norm_(network.parameters.values(), 1.0).isfinite():
        return False
    optimiser.step()
    optimiser.zero_grad()
    return True


def loss(network: Network, sequences: Sequence[TrainingSequence]) -> torch.Tensor:
    """The cross entropy of each choice among the tokens that the grammar allows there, added up."""
    lengths = [[choice.length for choice in sequence.choices] for sequence in sequences]
    logits = network.logits([sequence.tokens for sequence in sequences], lengths)
    choices = [choice for sequence in sequences for choice in sequence.choices]
    allowed = np.unpackbits(np.stack([choice.allowed for choice in choices]), axis=1, count=logits.shape[1])
    right = torch.tensor([choice.right for choice in choices], device=network.device)
    masked = logits.masked_fill(torch.from_numpy(allowed == 0).to(network.device), -math.inf)
    return torch.nn.functional.cross_entropy(masked, right, reduction="sum")


def _steps(sequences: Sequence[TrainingSequence], epochs: int, seed: int) -> list[list[TrainingSequence]]:
    generator, steps = random.Random(seed), []
    for _ in range(epochs):
        epoch = [
            step
            for group in _groups(generator.sample(sequences, len(sequences)), _SORTED_STEPS * _BATCH_SIZE)
            for step in _groups(sorted(group, key=lambda sequence: len(sequence.tokens)), _BATCH_SIZE)
        ]
        steps += generator.sample(epoch, len(epoch))
    return steps


def _passes(step: list[TrainingSequence]) -> Iterator[list[TrainingSequence]]:
    return _groups(step, max(1, _TOKENS_A_PASS // max(len(sequence.tokens) for sequence in step)))


def _groups(sequences: list[TrainingSequence], size: int) -> Iterator[list[TrainingSequence]]:
    return (sequences[start : start + size] for start in range(0, len(sequences), size))


def _digest(identity: str, steps: list[list[TrainingSequence]]) -> str:
    hashed = hashlib.sha256(repr([identity, RANK, ALPHA, _LEARNING_RATE]).encode())
    for sequence in (sequence for step in steps for sequence in step):
        hashed.update(repr(sequence.tokens).encode())
        for choice in sequence.choices:
            hashed.update(repr(choice.right).encode() + choice.allowed.tobytes())
    return hashed.hexdigest()


class _Checkpoint:
    """The LoRA and the optimiser's moments. One of another run, or a damaged one, is ignored."""

    def __init__(self, path: Path, network: Network, optimiser: torch.optim.Optimizer, digest: str) -> None:
        self._path, self._optimiser, self._digest = path, optimiser, digest
        self._parameters = list(network.parameters.values())

    def save(self, done: int) -> None:
        tensors = {
            f"{index}.{name}": tensor.detach().cpu()
            for index, parameter in enumerate(self._parameters)
            for name, tensor in {"value": parameter, **self._optimiser.state[parameter]}.items()
        }
        partial = self._path.with_suffix(".partial")
        partial.write_bytes(safetensors.torch.save(tensors, {"run": self._digest, "steps": str(done)}))
        partial.replace(self._path)

    def restore(self) -> int:
        """The number of steps that are done."""
        try:
            with safetensors.safe_open(self._path, "pt") as file:
                notes = file.metadata() or {}
            if notes.get("run") != self._digest:
                return 0
            tensors = safetensors.torch.load(self._path.read_bytes())
        except (OSError, safetensors.SafetensorError):
            return 0
        states: dict[int, dict[str, torch.Tensor]] = {}
        for key, tensor in tensors.items():
            index, _, name = key.partition(".")
            states.setdefault(int(index), {})[name] = tensor
        for number, parameter in enumerate(self._parameters):
            parameter.data.copy_(states[number].pop("value"))
        self._optimiser.load_state_dict({**self._optimiser.state_dict(), "state": states})
        return int(notes["steps"])
