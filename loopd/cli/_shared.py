"""Arguments and printing that several commands have in common."""

from pathlib import Path
from typing import Annotated, TextIO

import typer

from loopd.text import printable

Run = Annotated[str, typer.Argument(metavar="RUN", help="A path to a log, or a run's name in the logs folder.")]
Logs = Annotated[Path, typer.Option("--logs", metavar="DIR", help="The folder that holds the runs.")]
LatestRun = Annotated[
    str | None, typer.Argument(metavar="[RUN]", help="A path to a log, or a run's name. Default: the latest run.")
]
RunName = Annotated[str | None, typer.Option("--run", metavar="NAME", help="The run's name. One that exists resumes.")]
Config = Annotated[Path | None, typer.Argument(metavar="[CONFIG]", help="A TOML config.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

DEFAULT_LOGS = Path("logs")


def say(text: str = "", file: TextIO | None = None) -> None:
    """Print text that may quote the user's, so that it cannot act on the terminal."""
    print(printable(text), file=file, flush=True)
