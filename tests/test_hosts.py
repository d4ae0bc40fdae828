"""The names that a server on loopback answers to."""

import pytest

from structgen import OptionError
from structgen.hosts import Hosts


@pytest.mark.parametrize(
    "header",
    ["localhost", "LOCALHOST.:80", "app.localhost:1", "127.0.0.1:8000", "[::1]:8000", "llm.example:443"],
)
def test_own_names_and_a_proxys_are_allowed(header):
    assert header in Hosts(["LLM.example"])


@pytest.mark.parametrize(
    "header",
    ["", "shop.example", "localhost.shop.example", "127.0.0.1.shop.example", "a@localhost", "a.llm.example"],
)
def test_other_names_are_not(header):
    assert header not in Hosts(["llm.example"])


@pytest.mark.parametrize("names", ["llm.example", ["https://llm.example/"], ["*"], [None]])
def test_what_is_no_list_of_names_is_refused(names):
    with pytest.raises(OptionError):
        Hosts(names)
