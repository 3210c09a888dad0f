"""Arguments and printing that the commands on results have in common."""

import json
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from loopd.cli._shared import say
from loopd.errors import InputError

if TYPE_CHECKING:
    from loopd.results.output import Output
    from loopd.views.tables import Table

RouteFile = Annotated[
    list[Path] | None,
    typer.Option(
        "--routes",
        metavar="ROUTES",
        help="The routes that the results files should cover: a file, a folder or a quoted glob. Repeatable.",
    ),
]
AsSeeds = Annotated[bool, typer.Option("--seeds", help="Read files that repeat the same routes as different seeds.")]


class Format(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    LATEX = "latex"
    CSV = "csv"
    HTML = "html"
    JSON = "json"


def renderer(form: Format) -> "Callable[[Table], str]":
    from loopd.views.tables import as_csv, as_markdown, as_text
    from loopd.views.tables.latex import as_latex

    return {Format.TEXT: as_text, Format.MARKDOWN: as_markdown, Format.LATEX: as_latex, Format.CSV: as_csv}[form]


def say_json(output: "Output") -> None:
    # Unlike pydantic, json.dumps escapes all that is not ASCII, so `say` finds nothing to change.
    say(json.dumps(output.model_dump(), indent=2))


def write_json(content: object, path: Path, option: str, log: Path) -> None:
    try:
        if path.suffix == ".log" or (path.exists() and path.samefile(log)):
            raise InputError(f"{path}: that would write over a log. Give {option} a name that ends in .json.")
        path.write_text(json.dumps(content))
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}. Give {option} another path.") from error
