"""The routes."""

import re
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any

import anyio.to_thread
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

import structgen
from structgen.errors import OptionError
from structgen.generation.model import LanguageModel
from structgen.hosts import Hosts
from structgen.serve.exchange import Exchange, Service
from structgen.serve.failures import RequestError
from structgen.serve.gate import Gate
from structgen.serve.limits import ServerLimits
from structgen.serve.protocol.chat import ChatRequest
from structgen.serve.protocol.chat_replies import ChatReplies
from structgen.serve.protocol.response_events import ResponseEvents
from structgen.serve.protocol.responses import NO_STATE, ResponsesRequest
from structgen.serve.protocol.systemone import Decisions, SystemOneRequest

_TYPE_NAME = re.compile(r"\[|^(?:Tool|FunctionTool|AllowedTools|AllowedFunctions|str)$")
_ERRORS: dict[int | str, dict[str, Any]] = {
    "4XX": {"description": '`{"error": {"message", "type", "param", "code"}}`, as OpenAI has it.'}
}


def create_app(
    model: LanguageModel,
    *,
    api_key: str | None = None,
    limits: ServerLimits | None = None,
    allowed_hosts: Iterable[str] = (),
) -> FastAPI:
    """An ASGI application that serves a loaded model. Closing the model is left to the caller.

    Without a key, a request that comes in on loopback must name this machine or one of `allowed_hosts`.
    """
    if api_key is not None and not (isinstance(api_key, str) and api_key and api_key == api_key.strip()):
        raise OptionError("the API key must be a text with no space at either end; for no key, leave it out")
    limits, hosts = limits or ServerLimits(), Hosts(allowed_hosts)
    service = Service(model, limits)
    listed = {"id": service.name, "object": "model", "created": int(time.time()), "owned_by": "structgen"}
    listed |= {"max_model_len": service.n_ctx, "slots": model.width}
    keyed = [Depends(HTTPBearer(auto_error=False))] if api_key else []  # For the OpenAPI page; see `Gate`.

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        await anyio.to_thread.run_sync(service.threads.shutdown)  # None may be using the model after this.

    app = FastAPI(title="structgen", version=structgen.__version__, redoc_url=None, lifespan=lifespan)
    app.add_middleware(Gate, api_key, hosts, limits, service.metrics)
    app.exception_handler(RequestValidationError)(_malformed)
    app.exception_handler(HTTPException)(_unrouted)
    app.exception_handler(RequestError)(_refused)

    @app.post("/v1/chat/completions", dependencies=keyed, responses=_ERRORS)
    async def chat_completions(body: ChatRequest) -> Response:
        """OpenAI's chat completion. The reply's `structgen.fields` has each leaf's confidence and span."""
        return Exchange([body.parse()], ChatReplies(body, service.name), service)

    @app.post("/v1/responses", dependencies=keyed, responses=_ERRORS)
    async def responses(body: ResponsesRequest) -> Response:
        """OpenAI's response, with no state: each request holds the whole conversation."""
        return Exchange([body.parse()], ResponseEvents(body, service.name), service)

    @app.post("/v1/systemone", dependencies=keyed, responses=_ERRORS)
    async def systemone(body: SystemOneRequest) -> Response:
        """Typed questions about a state, answered with the probability of every option."""
        return Exchange(body.parse(), Decisions(body, service.name), service)

    @app.api_route("/v1/responses/{_:path}", methods=["GET", "POST", "DELETE"], include_in_schema=False)
    @app.api_route("/v1/conversations{_:path}", methods=["GET", "POST", "DELETE"], include_in_schema=False)
    async def stateful(_: str) -> Response:
        raise RequestError(400, "unsupported_value", NO_STATE)

    @app.get("/v1/models", dependencies=keyed)
    async def list_models() -> dict[str, Any]:
        return {"object": "list", "data": [listed]}

    @app.get("/v1/models/{name:path}", dependencies=keyed, responses=_ERRORS)
    async def get_model(name: str) -> dict[str, Any]:
        return listed

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/metrics", dependencies=keyed, response_class=Response)
    async def metrics() -> Response:
        """In Prometheus's text format."""
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return app


async def _malformed(request: Request, error: RequestValidationError) -> Response:
    # Of a union's branches, the one that was followed furthest says most. Pydantic puts their types in `loc`.
    errors = error.errors()
    of_member = (each for each in errors if each["loc"][:2] == errors[0]["loc"][:2])
    first = max(of_member, key=lambda each: len(each["loc"]))
    param = ".".join(str(step) for step in first["loc"][1:] if not _TYPE_NAME.search(str(step))) or None
    message = first["msg"].removeprefix("Value error, ")
    if first["type"] == "json_invalid":
        message, param = f"the body is not JSON at character {param} ({first['ctx']['error']})", None
    elif isinstance(error.body, bytes | None):
        message = "send a JSON object, with the header `Content-Type: application/json`"
    return RequestError(400, "invalid_value", f"{param}: {message}" if param else message, param).response()


async def _refused(request: Request, error: RequestError) -> Response:
    return error.response()


async def _unrouted(request: Request, error: HTTPException) -> Response:
    hint = "; /docs lists what this server offers" if error.status_code in (404, 405) else ""
    return RequestError(error.status_code, "invalid_request", f"{error.detail}{hint}").response()
