"""`structgen serve`: an OpenAI-compatible server."""

from typing import Annotated

from typer import Option

from structgen.cli.flags import spread
from structgen.cli.options import ModelFlags
from structgen.cli.terminal import tell
from structgen.errors import OptionError
from structgen.generation.loading import load_behind


@spread
def serve_command(
    *,
    host: Annotated[str, Option(metavar="HOST", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes any free port.")] = 8000,
    api_key: Annotated[
        str | None, Option(metavar="KEY", envvar="STRUCTGEN_API_KEY", help="The key that clients must give.")
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="A proxy's name to answer to on loopback without a key. May be repeated."
        ),
    ] = None,
    max_queue: Annotated[
        int | None, Option(metavar="N", help="Requests under way or waiting, by default 64.")
    ] = None,
    max_body_bytes: Annotated[
        int | None, Option(metavar="N", help="The size of a request, by default 16 MiB.")
    ] = None,
    max_schema_bytes: Annotated[
        int | None, Option(metavar="N", help="The size of its schema or tools, by default 256 KiB.")
    ] = None,
    max_compile_seconds: Annotated[
        float | None, Option(metavar="S", help="The time to compile those, by default 10.")
    ] = None,
    model: ModelFlags,
) -> None:
    """Serve a model as OpenAI's clients expect it."""
    try:
        from structgen.serve import ServerLimits, create_app, process
    except ModuleNotFoundError as error:
        raise OptionError(f"serving needs {error.name}; install structgen with its extra `serve`") from None
    given = {
        "queue": max_queue,
        "body_bytes": max_body_bytes,
        "schema_bytes": max_schema_bytes,
        "compile_seconds": max_compile_seconds,
    }
    limits = ServerLimits(**{name: value for name, value in given.items() if value is not None})  # type: ignore[arg-type]
    with process.bind(host, port) as listener, load_behind(model.model, **model.load_options()) as loaded:
        app = create_app(loaded, api_key=api_key, limits=limits, allowed_hosts=allow_host or ())
        if api_key is None and not process.is_loopback(listener):
            tell("warning: anyone who can reach this address can use the model; set --api-key")
        tell(f"serving {loaded.name} at {process.listen(listener)}")
        process.run(app, listener)
