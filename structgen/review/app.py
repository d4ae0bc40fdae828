"""The routes of the review page. A request names a record by its key, and never a file."""

import json
import mimetypes
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import BackgroundTasks, Depends, FastAPI, HTTPException, Request, Response
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel

from structgen.errors import StructgenError
from structgen.review.guard import Guard
from structgen.review.run import Item
from structgen.review.session import Change, ConflictError, Review
from structgen.review.store import StorageError
from structgen.review.table import table_bytes


class Position(BaseModel):
    key: str
    next: str | None = None
    """The record that will probably be opened after this one."""


def create_app(review: Review) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.add_middleware(Guard)
    app.exception_handler(StructgenError)(_refusal)
    originals = review.originals

    def find(key: str) -> Item:
        if key not in review.items:
            raise HTTPException(404, "The server has no such record. Load the page again.")
        return review.items[key]

    Found = Annotated[Item, Depends(find)]

    @app.get("/api/run")
    def overview() -> Response:
        return _json(review.overview())

    @app.get("/api/records")
    def rows() -> Response:
        return _json(review.rows())

    @app.get("/api/search")
    def search(words: str) -> Response:
        return _json(review.search(words))

    @app.get("/api/records/{key}")
    def record(item: Found) -> Response:
        return _json(review.record(item))

    @app.patch("/api/records/{key}")
    def change(item: Found, body: Change) -> Response:
        return _json(review.change(item, body))

    @app.put("/api/position")
    def position(body: Position, later: BackgroundTasks) -> None:
        review.move_to(find(body.key))
        if body.next in review.items:
            later.add_task(originals.prepare, review.items[body.next])

    @app.get("/api/records/{key}/text")
    def text(item: Found) -> Response:
        return _json(originals.text(item))

    @app.get("/api/records/{key}/pages/{page}")
    def image(item: Found, page: int) -> Response:
        return Response(originals.image(item, page), media_type="image/jpeg")

    @app.get("/api/records/{key}/pages/{page}/words")
    def words(item: Found, page: int) -> Response:
        return _json(originals.words(item, page))

    @app.get("/api/table.{format}")
    def table(format: Literal["xlsx", "csv", "jsonl"]) -> Response:
        return Response(table_bytes(review, f".{format}"), media_type="application/octet-stream")

    mimetypes.add_type("text/javascript", ".js")  # Windows may say text/plain, which no browser would run.
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("assets"), html=True))
    return app


def _json(data: Any, status: int = 200) -> Response:
    """In ASCII, so that a lone surrogate in a value or a file's name does no harm."""
    return Response(json.dumps(data), status, media_type="application/json")


async def _refusal(request: Request, error: StructgenError) -> Response:
    if isinstance(error, ConflictError):
        return _json({"detail": str(error), "state": error.state}, 409)
    return _json({"detail": str(error)}, 507 if isinstance(error, StorageError) else 422)
