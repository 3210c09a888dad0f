"""The options that pick attempts."""

from datetime import datetime
from typing import Annotated

import typer


def _time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text.strip())
    except ValueError:
        raise typer.BadParameter(
            f"{text!r} is not a time. Write 2026-03-01T22:30, with Z at the end for UTC."
        ) from None


Reason = Annotated[str, typer.Option("--reason", metavar="TEXT", help="Why. Every report shows it.")]
Routes = Annotated[list[str] | None, typer.Option("--route", metavar="ID", help="Of this route. Repeatable.")]
Agents = Annotated[list[str] | None, typer.Option("--agent", metavar="NAME", help="Of this agent. Repeatable.")]
Seeds = Annotated[list[int] | None, typer.Option("--seed", metavar="N", help="With this seed. Repeatable.")]
Slots = Annotated[list[int] | None, typer.Option("--slot", metavar="N", help="Made on this slot. Repeatable.")]
Attempts = Annotated[list[int] | None, typer.Option("--attempt", metavar="N", help="This attempt. Repeatable.")]
Since = Annotated[
    datetime | None, typer.Option(parser=_time, metavar="TIME", help="Running at or after this local time (ISO 8601).")
]
Until = Annotated[datetime | None, typer.Option(parser=_time, metavar="TIME", help="Running at or before it.")]
Causes = Annotated[
    list[str] | None, typer.Option("--cause", metavar="CAUSE", help="With this cause, such as agent_error. Repeatable.")
]
Outcomes = Annotated[
    list[str] | None, typer.Option("--outcome", metavar="OUTCOME", help="scored or agent_fault. Repeatable.")
]
