"""A report's tables as pandas frames."""

from dataclasses import asdict, fields
from typing import TYPE_CHECKING, Any

from loopd.errors import InputError, did_you_mean
from loopd.results.report.agent import AgentReport
from loopd.results.report.rows import AttemptRow, RouteRow
from loopd.results.totals import FIGURES

if TYPE_CHECKING:
    import pandas

    from loopd.results.report import Report

_TABLES = ("routes", "attempts", "agents")


def frame(report: "Report", table: str) -> "pandas.DataFrame":
    if table not in _TABLES:
        raise InputError(
            f"There is no table {table!r}.{did_you_mean(table, _TABLES)} Choose from {', '.join(_TABLES)}."
        )
    try:
        import pandas
    except ImportError as error:
        raise ImportError("to_pandas() needs pandas. Install loopd with its extra: 'loopd[pandas]'.") from error

    if table == "agents":
        return pandas.DataFrame([{"agent": name, **_figures(agent)} for name, agent in report.agents.items()])
    rows, kind = (report.routes, RouteRow) if table == "routes" else (report.attempts, AttemptRow)
    return pandas.DataFrame(map(asdict, rows), columns=[field.name for field in fields(kind)])


def _figures(agent: AgentReport) -> dict[str, Any]:
    return {
        **{name: getattr(agent, name) for name in ("planned", "counted", *FIGURES)},
        **agent.benchmark_figures,
        **{group: ability.success_rate for group, ability in agent.abilities.items()},
        **({"mean_ability": agent.mean_ability.success_rate} if agent.mean_ability else {}),
        **{f"{name}_sd": deviation for name, deviation in agent.deviations.items()},
        "remarks": agent.remarks,
    }
