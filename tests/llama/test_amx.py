import llama_cpp
import pytest

from structgen import llama
from structgen.llama.native import amx
from tests.llama.driving import continue_greedily, open_context


@pytest.mark.parametrize(
    ("stamps", "is_old"),
    [
        (b"GCC: (Debian 12.2.0-14+deb12u1) 12.2.0", True),
        (b"GCC: (Ubuntu 13.2.0-23ubuntu4) 13.2.0", True),
        (b"GCC: (Ubuntu 13.3.0-6ubuntu2~24.04) 13.3.0", False),
        (b"GCC: (GNU) 8.5.0 20210514 (Red Hat 8.5.0-22)\0GCC: (GNU) 14.2.1 20250110", False),
        (b"GCC: (Debian 12.2.0-14) 12.2.0\0Debian clang version 14.0.6", False),
        (b"", False),
    ],
)
def test_the_compiler_is_read_from_its_stamp(stamps, is_old):
    assert amx.is_from_old_gcc(b"\x7fELF\0" + stamps + b"\0") is is_old


def test_a_broken_build_loads_without_its_kernels_even_for_a_wrapped_llama(model_path, monkeypatch):
    key = "llama.context_length"
    theirs = llama_cpp.Llama(str(model_path), n_ctx=64, kv_overrides={key: 1234}, verbose=False)
    seen, load = [], llama_cpp.llama_model_load_from_file

    def spy(path, settings):
        seen.append(settings.use_extra_bufts)
        return load(path, settings)

    monkeypatch.setattr(llama_cpp, "llama_model_load_from_file", spy)
    monkeypatch.setattr(amx, "is_broken", lambda: True)
    with llama.Model.wrap(theirs) as ours:
        theirs.close()
        assert (seen, ours.n_ctx_train) == ([False], 1234)
        assert continue_greedily(open_context(ours), ours.tokenize("One, two, three,"), 1) == " four"
