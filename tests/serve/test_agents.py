"""Agents with two tools and a typed final answer, as their frameworks run them by default."""

import asyncio

import openai
import pytest
from pydantic import BaseModel

import structgen
from tests.serve.conftest import KEY, serving

TOOL_MODEL = "ibm-granite/granite-4.0-350m"
ASKED = "Where is my order A-1001?"

both_ways = pytest.mark.parametrize("streams", [False, True], ids=["whole", "streamed"])


class Report(BaseModel):
    status: str
    total: float


@pytest.fixture(scope="module")
def agent_url():
    with structgen.load(TOOL_MODEL, n_ctx=2048) as model, serving(model, api_key=KEY) as address:
        yield address


@pytest.fixture
def made(agent_url, monkeypatch):
    """The calls that an agent has made. Its framework finds the server in the environment."""
    monkeypatch.setenv("OPENAI_BASE_URL", agent_url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    return []


@pytest.fixture
def tools(made):
    def get_order(order_id: str) -> str:
        """Look up an order by its id."""
        made.append(("get_order", order_id))
        return '{"status": "shipped", "total": 59.9}'

    def refund_order(order_id: str) -> str:
        """Refund an order."""
        made.append(("refund_order", order_id))
        return "Refunded."

    return get_order, refund_order


@both_ways
def test_the_agents_sdk(tools, made, streams):
    import agents

    async def run():
        agents.set_default_openai_client(openai.AsyncOpenAI())  # Its shared one is tied to one event loop.
        agent = agents.Agent(name="Shop", tools=list(map(agents.function_tool, tools)), output_type=Report)
        settings = agents.RunConfig(tracing_disabled=True)
        if not streams:
            return await agents.Runner.run(agent, ASKED, run_config=settings)
        result = agents.Runner.run_streamed(agent, ASKED, run_config=settings)
        assert [event async for event in result.stream_events()]
        return result

    assert asyncio.run(run()).final_output == Report(status="shipped", total=59.9)
    assert made == [("get_order", "A-1001")]


@both_ways
def test_pydantic_ai(tools, made, streams):
    from pydantic_ai import Agent

    async def run():
        agent = Agent("openai:any", tools=tools, output_type=Report)
        if not streams:
            return (await agent.run(ASKED)).output
        async with agent.run_stream(ASKED) as result:
            return await result.get_output()

    assert asyncio.run(run()) == Report(status="shipped", total=59.9)
    assert made == [("get_order", "A-1001")]


def test_openai_parses_a_response(url):
    with openai.OpenAI(base_url=url, api_key=KEY, max_retries=0) as client:
        asked = {
            "model": "any",
            "input": "The order is shipped, and its total is 59.9.",
            "text_format": Report,
        }
        assert client.responses.parse(**asked).output_parsed.total == 59.9
        with client.responses.stream(**asked) as stream:
            assert stream.get_final_response().output_parsed.total == 59.9
