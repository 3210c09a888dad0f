import os
from pathlib import Path
from typing import Annotated

import typer

from loopd.errors import InputError


def sim(
    port: Annotated[int, typer.Option(metavar="P", min=1, max=65534, help="The RPC port. Streams use the next one.")],
    version: Annotated[
        str, typer.Option(metavar="V", help="The CARLA version: 0.9.10 to 0.9.16, or 0.10.0.")
    ] = "0.9.16",
    maps: Annotated[Path | None, typer.Option(metavar="DIR", help="A folder of <Town>.xodr files.")] = None,
    fault: Annotated[
        list[str] | None, typer.Option(metavar="KIND[@TICK][:always]", help="Inject a fault; may be repeated.")
    ] = None,
    fault_state: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to remember, across restarts, which faults have fired.")
    ] = None,
) -> None:
    """Start the practice simulator, for your own scripts.

    It needs no GPU, and listens on 127.0.0.1.

    \b
    Example:
      loopd sim --port 2000
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # on such small matrices, more threads only spin
    try:
        import carla  # noqa: F401
    except ImportError as error:
        from loopd.config.client_wheels import for_loopd

        raise InputError(f"the practice simulator needs carla in loopd's own Python: {error}. {for_loopd()}") from error

    from loopd.practice.faults import Faults
    from loopd.practice.server import serve

    serve(port, version, maps, Faults(fault or [], fault_state))
