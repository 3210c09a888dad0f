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


Reason = Annotated[str, typer.Option("--reason", metavar="TEXT", help="Your reason. Every report shows it.")]
Routes = Annotated[list[str] | None, typer.Option("--route", metavar="ID", help="Select this route. Repeatable.")]
Agents = Annotated[list[str] | None, typer.Option("--agent", metavar="NAME", help="Select this agent. Repeatable.")]
Seeds = Annotated[list[int] | None, typer.Option("--seed", metavar="N", help="Select this seed. Repeatable.")]
Slots = Annotated[list[int] | None, typer.Option("--slot", metavar="N", help="Select this slot. Repeatable.")]
Attempts = Annotated[list[int] | None, typer.Option("--attempt", metavar="N", help="Select this attempt. Repeatable.")]
Since = Annotated[
    datetime | None,
    typer.Option(parser=_time, metavar="TIME", help="Select attempts that ran after this local time (ISO 8601)."),
]
Until = Annotated[
    datetime | None, typer.Option(parser=_time, metavar="TIME", help="Select attempts that ran before this time.")
]
Causes = Annotated[
    list[str] | None,
    typer.Option("--cause", metavar="CAUSE", help="Select this cause, such as agent_error. Repeatable."),
]
Outcomes = Annotated[
    list[str] | None, typer.Option("--outcome", metavar="OUTCOME", help="Select scored or agent_fault. Repeatable.")
]
