"""`structgen generate`: one prompt to one value."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import structgen
from structgen.cli.flags import spread
from structgen.cli.options import DetailsFlag, GenerationFlags, ModelFlags, OcrFlag
from structgen.cli.targets import SchemaFlags, TargetArgument, is_file
from structgen.cli.terminal import tell, write
from structgen.errors import OptionError
from structgen.files import read_text
from structgen.pipeline.inputs.documents import is_document
from structgen.pipeline.task import IMAGE_PROMPT, Task


@spread
def generate_command(
    *,
    target: TargetArgument,
    prompt: Annotated[
        str | None,
        Argument(
            metavar="PROMPT", help="The text, a document's file, or - for stdin. Optional with --image."
        ),
    ] = None,
    source: Annotated[
        Path | None,
        Option(metavar="FILE", help="The text that verbatim fields copy from, if not the prompt."),
    ] = None,
    details: DetailsFlag = False,
    ocr: OcrFlag = "auto",
    show_prompt: Annotated[
        bool, Option("--show-prompt", help="Print what the model would read, and generate nothing.")
    ] = False,
    model: ModelFlags,
    generation: GenerationFlags,
    schema: SchemaFlags,
) -> None:
    """Generate one valid value, and print it as JSON, or as text for a hand-written grammar."""
    if target == prompt == "-":
        raise OptionError("only one of TARGET and PROMPT can be standard input")
    if prompt is None and not generation.image:
        raise OptionError("give the prompt after the target, or - to read it from standard input")
    recipe = schema.recipe(target, generation.whitespace)
    document = None
    if prompt is None:
        prompt = IMAGE_PROMPT
    elif prompt == "-":
        prompt = read_text("-", schema.limits).rstrip()
    elif is_file(prompt) and is_document(Path(prompt)):
        document = structgen.read(prompt, ocr=ocr, limits=schema.limits)
    elif is_file(prompt):
        tell(f"warning: the prompt is the name {prompt!r}; for that file's text, give - and < {prompt}")
    options = {**generation.options(), "model": model.model}
    if source is not None:
        options["source"] = read_text(source, schema.limits)

    task = Task.create(recipe, options, model.load_options(), schema.limits)
    with task.started() as engine:
        if show_prompt:
            write(
                structgen.render_prompt(
                    recipe.grammar, document or prompt, model=engine.model, **task.options
                )
                + "\n"
            )
            return
        outcome = engine.complete(document or prompt)
    if outcome.warning:
        tell(f"warning: {outcome.warning}")
    if outcome.truncated:
        places = ", ".join(pointer or "the value" for pointer in outcome.truncated)
        tell(f"warning: closed by force, and perhaps incomplete: {places}; a larger --max-tokens may help")
    if outcome.repaired:
        places = ", ".join(pointer or "the value" for pointer in outcome.repaired)
        tell(f"warning: repaired or rounded: {places}")
    if details:
        described = {"value": outcome.value, "truncated": outcome.truncated, "fields": outcome.fields}
        described |= {"repaired": outcome.repaired} if outcome.repaired else {}
        write(json.dumps(described, ensure_ascii=False) + "\n")
    elif recipe.schema is None:
        write(outcome.value.removesuffix("\n") + "\n")
    else:
        write(json.dumps(outcome.value, ensure_ascii=False) + "\n")
