from typing import Annotated

import typer

from loopd.cli._shared import DEFAULT_LOGS, Logs, Run, say


def slots(
    run: Run,
    number: Annotated[int, typer.Argument(metavar="N", help="How many slots should take tasks.")],
    logs: Logs = DEFAULT_LOGS,
) -> None:
    """Change how many routes a run drives at once.

    A slot that is closed finishes its route first.

    \b
    Example:
      loopd slots run1 4
    """
    from loopd.control.channel import send
    from loopd.control.requests import Resize
    from loopd.journal.reader import find_log

    say(send(find_log(run, logs), Resize(slots=number)))
