import copy
import gc
import logging
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import llama_cpp
import pytest

import structgen
from structgen import llama
from structgen.errors import ClosedError, OptionError
from structgen.llama.native import library
from structgen.sampling import GrammarStage, Sampler
from tests.llama.driving import continue_greedily, feed, logits_after, open_context


@pytest.fixture
def freed(monkeypatch):
    """What has been freed, in order."""
    gc.collect()
    log = []
    for name, kind in (("llama_free", "context"), ("llama_model_free", "model")):
        free = getattr(llama_cpp, name)
        monkeypatch.setattr(
            llama_cpp, name, lambda address, free=free, kind=kind: log.append(kind) or free(address)
        )
    return log


def test_everything_made_from_a_model_closes_with_it(model_path, freed):
    with llama.Model(model_path) as model:
        context = open_context(model)
        stage = GrammarStage(structgen.Grammar.from_gbnf('root ::= "a"'), model)
        state = Sampler().start(model)
        logits = logits_after(context, [5])
    assert freed == ["context", "model"]
    for use in (
        lambda: model.tokenize("a"),
        lambda: model.spell("a"),
        lambda: model.piece(5),
        lambda: llama.Context(model),
        lambda: feed(context, [5]),
        context.logits,
        context.synchronize,
        context.cache.clear,
        context.set_adapters,
        lambda: stage.allowed([]),
        lambda: state.sample(logits),
        model.__enter__,
    ):
        with pytest.raises(ClosedError):
            use()
    model.close()
    assert freed == ["context", "model"]


def test_a_context_keeps_its_model_and_a_cycle_frees_them_in_order(tiny_path, freed):
    context = open_context(llama.Model(tiny_path))
    context.model.cycle = context
    gc.collect()
    feed(context, [1])
    assert freed == []
    del context
    for _ in range(2):
        gc.collect()
    assert freed == ["context", "model"]


def test_closing_during_a_decode_frees_nothing_until_it_returns(tiny_path, freed, monkeypatch):
    model = llama.Model(tiny_path)
    context, decode = open_context(model), llama_cpp.llama_decode

    def decode_while_closing(*arguments):
        closer = threading.Thread(target=model.close)
        closer.start()
        closer.join()
        assert freed == []
        return decode(*arguments)

    monkeypatch.setattr(llama_cpp, "llama_decode", decode_while_closing)
    feed(context, [1, 2])
    assert freed == ["context", "model"]


def test_eight_threads_share_one_model(llama_model):
    def count(_):
        return continue_greedily(
            open_context(llama_model, n_threads=1), llama_model.spell("One, two, three,"), 3
        )

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(count, range(8))) == {" four, five"}


def test_eight_threads_share_one_context_until_it_is_closed_under_them(tiny_path):
    model = llama.Model(tiny_path)
    context, busy = open_context(model, n_seq_max=8, n_threads=1), threading.Barrier(9, timeout=60)
    expected = logits_after(open_context(model), [1, 7, 9])

    def step(sequence):
        with context.lock:
            assert logits_after(context, [1, 7, 9], sequence) == pytest.approx(expected, abs=0.05)
        context.cache.remove(sequence)

    def work(sequence):
        for _ in range(5):
            step(sequence)
        busy.wait()
        while True:
            step(sequence)

    with ThreadPoolExecutor(8) as pool:
        futures = [pool.submit(work, sequence) for sequence in range(8)]
        try:
            busy.wait()
        finally:
            model.close()
    assert {type(future.exception()) for future in futures} == {ClosedError}


@pytest.fixture
def _ctrl_c_raises():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("_ctrl_c_raises")
def test_ctrl_c_cancels_loading(model_path):
    fractions = []

    def report(fraction):
        fractions.append(fraction)
        signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        llama.Model(model_path, llama.ModelParams(progress_callback=report))
    assert len(fractions) == 1


@pytest.mark.usefixtures("_ctrl_c_raises")
def test_ctrl_c_cuts_a_long_decode_short_and_leaves_the_context_usable(context, monkeypatch):
    tokens = context.model.tokenize("One, two, three,")
    feed(context, tokens[:-1])
    decode, statuses = llama_cpp.llama_decode, []

    def interrupted_decode(*arguments):
        signal.raise_signal(signal.SIGINT)
        statuses.append(decode(*arguments))
        return statuses[-1]

    with monkeypatch.context() as patch:
        patch.setattr(llama_cpp, "llama_decode", interrupted_decode)
        with pytest.raises(KeyboardInterrupt):
            feed(context, [100] * 200)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert statuses == [2]  # Aborted, not finished.
    assert continue_greedily(context, tokens[-1:], 1) == " four"


@pytest.mark.usefixtures("_ctrl_c_raises")
def test_ctrl_c_is_not_lost_while_llama_cpp_logs(tiny_path, caplog, monkeypatch):
    context = llama.Context(llama.Model(tiny_path))
    decode = llama_cpp.llama_decode

    def logging_decode(*arguments):
        library.LOG_CALLBACK(1, b"a line of the log\n", None)
        return decode(*arguments)

    monkeypatch.setattr(llama_cpp, "llama_decode", logging_decode)
    monkeypatch.setattr(library.logger, "filters", [lambda _: signal.raise_signal(signal.SIGINT)])
    with caplog.at_level(logging.DEBUG, library.logger.name), pytest.raises(KeyboardInterrupt):
        feed(context, [5])


def test_the_process_may_end_while_a_daemon_thread_decodes(tiny_path):
    program = """if True:
        import sys, threading
        from structgen import errors, llama
        context, started = llama.Context(llama.Model(sys.argv[1])), threading.Event()
        batch = llama.Batch(400)
        batch.add_sequence([5] * 400)
        def work():
            try:
                while True:
                    context.decode(batch), context.cache.clear(), started.set()
            except errors.ClosedError:
                pass
        threading.Thread(target=work, daemon=True).start()
        assert started.wait(30)
    """
    result = subprocess.run([sys.executable, "-c", program, tiny_path], capture_output=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, b"")


def test_a_handle_cannot_get_a_second_owner(tiny_model):
    with pytest.raises(OptionError, match="cannot be copied"):
        copy.copy(tiny_model)
