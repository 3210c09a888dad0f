from pathlib import Path
from typing import Annotated

import typer

from loopd import bundled
from loopd.cli._shared import say, stems_in

SetUp = Annotated[
    str | None,
    typer.Argument(
        metavar="TEMPLATE", help="Leave it out to list the templates.", autocompletion=stems_in(bundled.CONFIGS)
    ),
]


Places = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[CHECKOUT] [CONFIG]",
        help="The project's folder, and the .toml file to write, in either order. Default: loopd.toml.",
    ),
]


def init(
    name: SetUp = None,
    places: Places = None,
    python: Annotated[
        str | None, typer.Option(help="The Python that runs the checkout: a path, or a quoted command.")
    ] = None,
    carla: Annotated[Path | None, typer.Option(metavar="DIR", help="CARLA's folder. Default: $CARLA_ROOT.")] = None,
) -> None:
    """Write a config from a template.

    The config has a comment on each key. `loopd init` alone lists the templates. No existing file is replaced.

    \b
    Examples:
      loopd init demo
      loopd init bench2drive ~/Bench2Drive --carla ~/carla --python ~/env/bin/python
    """
    from loopd.config.set_ups import Yours, lines_to_correct, set_up_names, sort_places, summary, write_set_up

    if name is None:
        for known in set_up_names():
            say(f"{known:14}{summary(known)}")
        return
    config, checkout = sort_places(name, places or [])
    say(f"Wrote {', '.join(map(str, write_set_up(name, config, Yours(checkout, carla, python))))}.")
    for line in lines_to_correct(config):
        say(f"  {line}")
    say(f"Put in your own paths, check them with `loopd doctor {config}`, and then `loopd start {config}`.")
