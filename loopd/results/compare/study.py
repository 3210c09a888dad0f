"""A comparison of two sides that have several agents. An agent's gap is its driving score on B minus that on A."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

from loopd.errors import InputError
from loopd.results.compare import (
    Comparison,
    PairedFigures,
    compare,
    difference_over_routes,
    fewest_differing,
    figures_and_ledger,
)
from loopd.results.compare.ledger import SharedEntry, shared_ledger
from loopd.results.compare.pairs import pair_up
from loopd.results.intervals import Interval
from loopd.results.output import Output
from loopd.results.sources.result_set import Key, ResultSet
from loopd.text import count, some

Agents = Mapping[str, ResultSet]
"""One side's sets, by the agents' names."""


@dataclass(frozen=True)
class GapDifference:
    """The gaps of two agents, over the tasks that are paired for both."""

    first: str
    second: str
    routes: int
    difference: float
    """The second agent's gap minus the first's."""
    interval: Interval | None
    """Widened so that all of a study's intervals hold together in 95% of cases. None if too few routes differ."""
    routes_that_differ: int
    differs: bool
    """The interval excludes 0, the scores over all tasks point the same way, and neither agent is under way."""


class Study(Output):
    a: str
    b: str
    agents: dict[str, PairedFigures]
    """Each agent's own comparison of the two sides."""
    left_out: dict[str, str]
    """The agents that could not be compared, each with the reason."""
    gaps: list[GapDifference]
    """One entry for each two agents that have a paired task in common."""
    gaps_differ: bool
    verdict: str
    ledger: list[SharedEntry]

    @property
    def whole(self) -> bool:
        """Whether every planned task of every agent is in a pair."""
        return not self.left_out and all(figures.whole for figures in self.agents.values())


class Gaps(NamedTuple):
    """One agent's gaps."""

    by_task: dict[Key, float]
    same_drives: dict[str, str]
    official: float | None
    """Over all planned tasks. None if a race stopped the agent."""
    under_way: bool


def compare_sides(a: Agents, b: Agents) -> Comparison | Study:
    """If each side has one agent, compare the two whatever their names. Otherwise pair the agents by name."""
    return compare(*a.values(), *b.values()) if len(a) == len(b) == 1 else study(a, b)


def study(a: Agents, b: Agents) -> Study:
    names, figures, ledgers, gaps, left_out = (_name(a), _name(b)), {}, {}, {}, {}
    if not a.keys() & b.keys():
        raise InputError(
            f"Agents are paired by name, but {names[0]} has {some(a)}, and {names[1]} has {some(b)}. "
            f"Name one of each, as {names[0]}:{next(iter(a))} {names[1]}:{next(iter(b))}."
        )
    for agent in {**a, **b}:
        if agent not in a or agent not in b:
            left_out[agent] = f"only {f'A ({names[0]})' if agent in a else f'B ({names[1]})'} has it"
        elif (pairing := pair_up(first := a[agent], second := b[agent])).refusal:
            left_out[agent] = pairing.refusal
        else:
            figures[agent], ledgers[agent] = figures_and_ledger(first, second, pairing)
            gaps[agent] = Gaps(
                {one.key: other.score - one.score for one, other in pairing.pairs},
                first.same_drives | second.same_drives,
                None if first.stopped or second.stopped else second.figures.driving_score - first.figures.driving_score,
                any(side.under_way and not side.stopped for side in (first, second)),
            )
    if not figures:
        raise InputError(f"{left_out[next(agent for agent in a if agent in b)]}. Compare drives of the same routes.")
    is_biased = any(each.retried is not None for each in figures.values())
    differences = [] if is_biased else gap_differences(gaps)
    return Study(
        a=names[0],
        b=names[1],
        agents=figures,
        left_out=left_out,
        gaps=differences,
        gaps_differ=any(each.differs for each in differences),
        verdict="no verdict, as only earlier failures were driven" if is_biased else _verdict(differences, gaps),
        ledger=shared_ledger(ledgers),
    )


def _name(side: Agents) -> str:
    results = next(iter(side.values()))
    return results.origin.run or results.name


def gap_differences(gaps: dict[str, Gaps]) -> list[GapDifference]:
    twos = [(one, other) for one, other in combinations(gaps, 2) if gaps[one].by_task.keys() & gaps[other].by_task]
    found = []
    for names in twos:
        first, second = (gaps[name] for name in names)
        values = [
            (key.route, (gap, second.by_task[key])) for key, gap in first.by_task.items() if key in second.by_task
        ]
        paired = difference_over_routes(values, first.same_drives | second.same_drives, most=200, among=len(twos))
        # As for a winner: a gap must not seem to differ only because an agent lacks some of its routes.
        agrees = (
            first.official is None
            or second.official is None
            or paired.difference * (second.official - first.official) > 0
        )
        differs = bool(paired.winner) and agrees and not (first.under_way or second.under_way)
        routes = len({route for route, _ in values})
        found.append(
            GapDifference(*names, routes, paired.difference, paired.interval, paired.routes_that_differ, differs)
        )
    return found


def _verdict(differences: list[GapDifference], gaps: dict[str, Gaps]) -> str:
    if not differences:
        return "the gaps cannot be compared, as that needs two agents with a paired task in common"
    if differing := [each for each in differences if each.differs]:
        return f"the gaps differ between {some((f'{each.first} and {each.second}' for each in differing), 3)}"
    if waiting := [agent for agent, each in gaps.items() if each.under_way]:
        return f"no verdict on the gaps yet, as the tasks of {some(waiting)} are not all driven"
    if any(each.interval and not each.interval.low <= 0 <= each.interval.high for each in differences):
        return "no verdict on the gaps: they differ on the paired tasks, but not if the unpaired ones count too"
    most, needed = max(each.routes_that_differ for each in differences), fewest_differing(len(differences))
    too_few = f" (it takes {count(needed, 'route')} on which they differ; here {most})" if most < needed else ""
    return f"no clear difference between the gaps{too_few}"
