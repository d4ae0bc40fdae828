import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")

PROGRAM = """
import multiprocessing, sys, threading
from structgen import ModelError, llama
from structgen.llama import adapter, grammar
from structgen.llama.native import handles

model = llama.Model(sys.argv[1])
context = llama.Context(model, llama.ContextParams(n_threads=int(sys.argv[2])))

def compute():
    batch = llama.Batch(1)
    batch.add(5, context.cache.positions().stop, logits=True)
    context.decode(batch)

def hold(*locks):
    held = threading.Event()
    def work():
        for lock in locks:
            lock().acquire()
        held.set()
        threading.Event().wait()
    threading.Thread(target=work, daemon=True).start()
    held.wait()

def child():
    assert grammar.NativeGrammar(model, 'root ::= "a"').accept(*model.spell("a"))
    try:
        compute()
        print("works")
    except ModelError as error:
        print("spawn" if "spawn" in str(error) else error)
    model.close()

exec(sys.argv[3])
process = multiprocessing.get_context("fork").Process(target=child)
process.start()
process.join(20)
process.kill()
"""


@pytest.mark.parametrize(
    ("threads", "before", "outcome"),
    [
        (2, "", "works"),
        (1, "compute()", "works"),
        (2, "compute()", "spawn"),
        (1, "hold(lambda: context.lock)", "spawn"),
        (
            1,
            "hold(lambda: adapter.REGISTRY_LOCK, lambda: grammar._PARSED_LOCK, lambda: handles._FAMILY_LOCK)",
            "works",
        ),
    ],
)
def test_a_forked_child_works_or_is_told_to_spawn(tiny_path, threads, before, outcome):
    command = [sys.executable, "-c", PROGRAM, tiny_path, str(threads), before]
    assert subprocess.check_output(command, text=True, timeout=60) == f"{outcome}\n"
