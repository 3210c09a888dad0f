from pathlib import Path
from typing import Annotated

import typer

from loopd import bundled
from loopd.cli._shared import say, stems_in

SetUp = Annotated[
    str | None,
    typer.Argument(metavar="SET-UP", help="With none, they are listed.", autocompletion=stems_in(bundled.CONFIGS)),
]


def init(
    name: SetUp = None,
    config: Annotated[Path, typer.Argument(metavar="CONFIG", help="The file to write.")] = Path("loopd.toml"),
) -> None:
    """Write a commented config for a set-up."""
    from loopd.config.set_ups import set_up_names, summary, write_set_up

    if name is None:
        for known in set_up_names():
            say(f"{known:14}{summary(known)}")
        return
    say(f"Wrote {', '.join(map(str, write_set_up(name, config)))}.")
    say(f"Put in your own paths, check them with `loopd doctor {config}`, and then `loopd start {config}`.")
