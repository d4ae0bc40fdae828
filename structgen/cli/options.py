"""The flags of the commands that run a model. A flag that is not given leaves the library's default."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from typer import Option

from structgen.cli.targets import WhitespaceFlag
from structgen.errors import OptionError

DetailsFlag = Annotated[bool, Option("--details", help="Add each field's confidence, span and boxes.")]
OcrFlag = Annotated[
    Literal["auto", "never", "always"],
    Option(help="Which pages to read by OCR; auto is those that are scans."),
]
QuietFlag = Annotated[bool, Option("--quiet", "-q", help="Show no progress and no failed records.")]


class ModelFlags(NamedTuple):
    model: Annotated[
        str | None,
        Option(
            "--model",
            "-m",
            metavar="MODEL",
            help="A GGUF file, a plain or tuned folder, org/repo[:QUANT] or a server's URL. "
            "By default STRUCTGEN_MODEL, if that is set.",
        ),
    ] = None
    mmproj: Annotated[str | None, Option(metavar="FILE", help="The model's vision projector.")] = None
    n_ctx: Annotated[int | None, Option(metavar="N", help="Tokens that one call may use.")] = None
    n_threads: Annotated[int | None, Option(metavar="N", help="Threads for decoding.")] = None
    n_gpu_layers: Annotated[int | None, Option(metavar="N", help="Layers to put on a GPU; -1 is all.")] = None
    load: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=VALUE", help="Any other parameter of `load`, such as type_k=q8_0. May be repeated."
        ),
    ] = None

    def load_options(self) -> dict[str, Any]:
        options = _given(self._asdict(), without=("model", "load"))
        for setting in self.load or ():
            name, separator, text = setting.partition("=")
            if not separator:
                raise OptionError(f"--load takes NAME=VALUE, not {setting!r}")
            try:
                options[name] = json.loads(text)
            except (ValueError, RecursionError):
                options[name] = text
        return options


class GenerationFlags(NamedTuple):
    escalate: Annotated[
        str | None, Option(metavar="MODEL", help="A larger model, for the records that need review or fail.")
    ] = None
    review_below: Annotated[
        float | None,
        Option(
            metavar="P",
            help="Flag an untuned model's values below this confidence, by default 0.5.",
        ),
    ] = None
    system: Annotated[str | None, Option(metavar="TEXT", help="Instructions for the model.")] = None
    examples: Annotated[
        Path | None,
        Option(metavar="FILE", help="Labelled records to show it, in any form that eval takes."),
    ] = None
    image: Annotated[
        list[Path] | None, Option(metavar="FILE", help="An image to show it. May be repeated.")
    ] = None
    think: Annotated[int | None, Option(metavar="N", help="Free tokens before the answer.")] = None
    max_tokens: Annotated[
        int | None,
        Option(metavar="N", help="The answer's budget, by default 1024 and more for a file's rows."),
    ] = None
    on_limit: Annotated[
        Literal["close", "raise"] | None,
        Option(help="At the budget, close the value by force (the default), or fail."),
    ] = None
    no_end_loops: Annotated[
        bool, Option("--no-end-loops", help="Let the model repeat itself until the budget is spent.")
    ] = False
    split: Annotated[
        bool | None,
        Option(
            "--split/--no-split",
            help="Read a text that exceeds the context in chunks. The default for files.",
        ),
    ] = None
    passages: Annotated[
        bool, Option("--passages", help="Read only the passages of a long text that bear on the fields.")
    ] = False
    locale: Annotated[
        str | None,
        Option(metavar="NAME", help="How the text writes numbers and dates, such as de_DE or en_US."),
    ] = None
    no_calibrate: Annotated[
        bool, Option("--no-calibrate", help="Decode greedily token by token, without weighing whole values.")
    ] = False
    max_retries: Annotated[
        int | None, Option(metavar="N", help="Repairs of a value that fails validation, by default 2.")
    ] = None
    temperature: Annotated[
        float | None, Option(metavar="T", help="Sample, instead of taking the best token.")
    ] = None
    top_k: Annotated[int | None, Option(metavar="K", help="Sample from the K best tokens.")] = None
    top_p: Annotated[
        float | None, Option(metavar="P", help="Sample from the best tokens that add up to P.")
    ] = None
    min_p: Annotated[
        float | None, Option(metavar="P", help="Sample from tokens at least P times as likely as the best.")
    ] = None
    seed: Annotated[int | None, Option(metavar="N", help="Makes sampling repeatable.")] = None
    whitespace: WhitespaceFlag = "spaced"
    masks: Annotated[
        Literal["compiled", "llama"] | None, Option(help="Whose token masks to use, by default compiled.")
    ] = None

    def options(self) -> dict[str, Any]:
        switches = {
            "split": "passages" if self.passages else self.split,
            "end_loops": False if self.no_end_loops else None,
            "calibrate": False if self.no_calibrate else None,
        }
        flags = {**self._asdict(), **switches, "images": self.image or None}
        return _given(flags, without=("image", "passages", "no_end_loops", "no_calibrate", "whitespace"))


LocaleFieldFlag = Annotated[
    str | None,
    Option(
        metavar="NAME", help="A key or column that holds each record's locale, where that is not --locale."
    ),
]


class RecordFlags(NamedTuple):
    field: Annotated[str, Option(metavar="NAME", help="The key or column that holds the text.")] = "input"
    id_field: Annotated[
        str | None, Option(metavar="NAME", help="The key or column that holds the id, by default `id`.")
    ] = None
    image_field: Annotated[
        str | None, Option(metavar="NAME", help="A key or column that holds the path of an image.")
    ] = None
    format: Annotated[
        Literal["jsonl", "csv", "lines", "xlsx", "parquet"] | None,
        Option(help="The input's format, if not told by its name or content. csv covers any separator."),
    ] = None
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="The input's encoding, if it is neither UTF-8 nor UTF-16.")
    ] = None
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="The sheet of a workbook, if several have the column.")
    ] = None
    header_line: Annotated[
        int | None, Option(metavar="N", min=1, help="The line of a table's header, where that is in doubt.")
    ] = None
    quotes: Annotated[
        bool | None,
        Option("--quotes/--no-quotes", help="Whether double quotes in a table enclose cells, or are text."),
    ] = None
    ocr: OcrFlag = "auto"


def _given(flags: dict[str, Any], without: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None and name not in without}
