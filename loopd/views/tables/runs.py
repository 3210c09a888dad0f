"""The list of runs."""

from datetime import datetime

from loopd.results.live.runs import Runs
from loopd.text import some
from loopd.views.tables import Row, Table


def runs_table(listed: Runs) -> Table:
    rows: list[Row] = [
        {
            "Run": run.name,
            "Status": run.status,
            "Started": f"{datetime.fromtimestamp(run.started):%Y-%m-%d %H:%M}",
            "Agents": some(run.agents, 3),
            "Routes": run.routes,
            "Seeds": len(run.seeds),
            "Counted": f"{run.counted} of {run.planned}",
            "Race": None if run.agents_stopped is None else f"{len(run.agents_stopped)} stopped",
        }
        for run in listed.runs
    ]
    return Table("Runs", rows)
