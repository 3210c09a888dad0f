import importlib.util
import os
from pathlib import Path
from typing import Annotated

import typer

from loopd.errors import InputError


def sim(
    port: Annotated[int, typer.Option(metavar="P", min=1, max=65534, help="The RPC port. Streams use the next one.")],
    version: Annotated[str, typer.Option(metavar="V", help="The dialect: 0.9.15, 0.9.16 or 0.10.0.")] = "0.9.16",
    maps: Annotated[Path | None, typer.Option(metavar="DIR", help="A folder of <Town>.xodr files.")] = None,
    fault: Annotated[
        list[str] | None, typer.Option(metavar="KIND[@TICK][:always]", help="Inject a fault; may be repeated.")
    ] = None,
    fault_state: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to remember, across restarts, which faults have fired.")
    ] = None,
) -> None:
    """Run the practice simulator alone, on loopback."""
    if importlib.util.find_spec("carla") is None:
        raise InputError(
            "the practice simulator reads its roads with the carla package, which is not installed. Its wheels need "
            "x86-64 Linux and Python 3.12 or older: install loopd under Python 3.11 or 3.12, which brings carla 0.9.16."
        )
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # on such small matrices, more threads only spin

    from loopd.practice.faults import Faults
    from loopd.practice.server import serve

    serve(port, version, maps, Faults(fault or [], fault_state))
