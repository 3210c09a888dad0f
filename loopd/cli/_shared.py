"""Arguments and printing that several commands have in common."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TextIO

import typer

from loopd.text import printable

DEFAULT_LOGS = Path("logs")


def stems_in(folder: Path, suffix: str = ".toml") -> Callable[[], list[str]]:
    """For the shell's completion."""
    return lambda: sorted(path.stem for path in folder.glob(f"*{suffix}"))


_RUNS = stems_in(DEFAULT_LOGS, ".log")

Run = Annotated[
    str,
    typer.Argument(metavar="RUN", help="A path to a log, or a run's name in the logs folder.", autocompletion=_RUNS),
]
Runs = Annotated[
    list[str],
    typer.Argument(metavar="RUN...", help="Paths to logs, or runs' names in the logs folder.", autocompletion=_RUNS),
]
Logs = Annotated[Path, typer.Option("--logs", metavar="DIR", help="The folder that holds the runs.")]
LatestRun = Annotated[
    str | None,
    typer.Argument(
        metavar="RUN", help="A path to a log, or a run's name. Default: the latest run.", autocompletion=_RUNS
    ),
]
RunName = Annotated[
    str | None,
    typer.Option(
        "--run", metavar="NAME", help="The run's name. If that run exists, it is resumed.", autocompletion=_RUNS
    ),
]
Config = Annotated[Path | None, typer.Argument(metavar="CONFIG", help="A TOML config.")]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Change a key of the config, as in routes.seeds=[0,1]. Repeatable."
    ),
]
PostMortem = Annotated[bool, typer.Option("--pdb", help="If the agent raises an exception, open a debugger there.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def say(text: str = "", file: TextIO | None = None) -> None:
    """Print with control characters escaped, since the text may quote a user's file or an agent's output."""
    print(printable(text), file=file, flush=True)
