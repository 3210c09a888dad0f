import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from loopd import text
from loopd.cli._shared import say
from loopd.errors import InputError

if TYPE_CHECKING:
    from loopd.contract.generation import NewRoutes

SHORTEST, LONGEST = 20, 5000


def routes(
    config: Annotated[Path, typer.Argument(metavar="CONFIG", help="A config. Its evaluator checks the scenarios.")],
    town: Annotated[str, typer.Option("--town", metavar="TOWN", help="The town, such as Town10HD.")],
    count: Annotated[int, typer.Option(metavar="N", min=1, max=5000, help="How many routes to write.")],
    to: Annotated[Path, typer.Option(metavar="FILE", help="A new .xml file. The map is a .png beside it.")],
    scenarios: Annotated[str, typer.Option(metavar="TYPE,...", help="The types of scenario. Default: all.")] = "",
    metres: Annotated[str, typer.Option(metavar="MIN-MAX", help="The length of each route.")] = "100-200",
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="The same seed gives the same file.")] = 0,
    maps: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A folder of <Town>.xodr files. Default: the config's.")
    ] = None,
    both_engines: Annotated[
        bool, typer.Option("--both-engines", help="Use only the types that both UE4 and UE5 can build.")
    ] = False,
) -> None:
    """Write new routes for a town.

    If the config has an evaluator, each route gets a scenario, which is checked by building it. It needs no GPU. Exits
    1 if the town gives fewer routes than you asked for.

    \b
    Example:
      loopd routes loopd.toml --town Town10HD --count 200 --to town10.xml
    """
    from loopd.config.load import load_config
    from loopd.contract.generation import NO_SCENARIO, Placement, RoutesWanted
    from loopd.generation.making import make_routes
    from loopd.generation.maps import map_file
    from loopd.generation.placement import placement_rules

    _check_target(to)
    settings, rules = load_config(config), placement_rules()
    names = [name.strip() for name in scenarios.split(",") if name.strip()]
    absent = {}
    if settings.runner.kind == "evaluator":
        placements = rules.chosen(names)
        absent = {} if names else {name: rules.lack_of_rule(name) for name in rules.without_rule}
    elif names:
        raise InputError(f'--scenarios: {config} has no evaluator to run scenarios. Set runner.kind = "evaluator".')
    else:
        placements = {NO_SCENARIO: Placement(road=8, lead=0, behind=0)}
    wanted = RoutesWanted(
        town, str(map_file(town, settings, maps)), count, _lengths(metres), seed, placements, both_engines
    )
    if both_engines and not town.startswith("Town10HD"):
        say(f"Warning: CARLA 0.10 has only Town10HD. On UE5, {town} needs CARLA 1.0.", file=sys.stderr)
    try:
        with _Progress(count) as progress:
            made = make_routes(config, settings, wanted, progress.show)
    except KeyboardInterrupt:
        say(f"Stopped. {to} was not written.", file=sys.stderr)
        raise
    _list_types(made.absent | absent, made.rejected)
    if (written := _save(made, to)) < count:
        advice = (
            "Widen --metres, allow more types of scenario, or lower --count" if written else "The reasons are above"
        )
        say(f"loopd: {town} gave {written} of the {text.count(count, 'route')}. {advice}.", file=sys.stderr)
        raise typer.Exit(1)


def _check_target(to: Path) -> None:
    if to.suffix != ".xml":
        raise InputError(f"--to: {to} does not end in .xml. Name a file like routes.xml.")
    for path in (to, to.with_suffix(".png")):
        if os.path.lexists(path):
            raise InputError(f"--to: {path} exists. Delete it, or choose another name.")
    if not to.parent.is_dir() or not os.access(to.parent, os.W_OK):
        raise InputError(f"--to: {to.parent} is not a folder that you can write to. Create it, or choose another.")


def _lengths(metres: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,9})-(\d{1,9})", metres.strip())
    if not found or not SHORTEST <= int(found[1]) <= int(found[2]) - 5 <= LONGEST - 5:
        raise InputError(
            f"--metres: {metres!r:.40} is not a range of lengths. Write it like 100-200: between {SHORTEST} and "
            f"{LONGEST}, and at least 5 apart."
        )
    return int(found[1]), int(found[2])


class _Progress:
    """One line that changes on a terminal. Elsewhere, a line for each tenth of the routes."""

    def __init__(self, count: int) -> None:
        self._count, self._tenths, self._is_open = count, 0, False

    def __enter__(self) -> "_Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_open:
            print(file=sys.stderr)

    def show(self, made: int, rejected: int) -> None:
        line = f"{made} of {text.count(self._count, 'route')}"
        line += f"; {text.count(rejected, 'site')} failed the check" if rejected else ""
        if sys.stderr.isatty():
            self._is_open = True
            print(f"\r{line}", end="", file=sys.stderr, flush=True)
        elif (tenths := 10 * made // self._count) > self._tenths:
            self._tenths = tenths
            say(line, file=sys.stderr)


def _list_types(absent: dict[str, str], rejected: dict[str, list[str]]) -> None:
    if partly := sorted(rejected.keys() - absent.keys()):
        say("Sites that failed the check, and were left out:")
    for kind in partly:
        say(f"  {kind}: {len(rejected[kind])}. At the last one, {rejected[kind][-1]}")
    if absent:
        say("Types that are left out:")
    for kind, why in sorted(absent.items()):
        say(f"  {kind or 'Routes'}: {why}")


def _save(made: "NewRoutes", to: Path) -> int:
    """Returns the number of routes. With none, nothing is written."""
    from loopd.formats.routes import read_routes
    from loopd.views.route_map import route_map

    if not made.xml:
        return 0
    picture = to.with_suffix(".png")
    try:
        with to.open("x", encoding="utf-8") as file:
            file.write(made.xml)
        written = read_routes(to)
        with picture.open("xb") as image:
            image.write(route_map(made.lanes, written))
    except OSError as error:
        raise InputError(
            f"--to: cannot write {error.filename or to}: {error.strerror}. Choose another path."
        ) from error
    types = {scenario.type for route in written for scenario in route.scenarios}
    what = f"{text.count(len(types), 'type')} of scenario" if types else "no scenario"
    lengths = " to ".join(dict.fromkeys(f"{end(route.length for route in written):.0f}" for end in (min, max)))
    say(f"{to}: {text.count(len(written), 'route')} of {lengths} m, with {what}. The map is {picture}")
    return len(written)
