"""Arguments and printing that the commands on results have in common."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from loopd.cli._shared import say

RouteFile = Annotated[
    Path | None, typer.Option("--routes", metavar="XML", help="The route file that the results files should cover.")
]


def say_json(figures: Any) -> None:
    """Print a dataclass."""
    say(json.dumps(asdict(figures), indent=2))
