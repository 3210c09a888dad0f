"""What a config will cost in wall time, before it is run."""

import math
import re
from bisect import bisect, bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from loopd.config.settings import Config
from loopd.config.simulator import MAX_SLOTS
from loopd.errors import InputError
from loopd.formats.results import Record
from loopd.formats.rules import Rules
from loopd.journal.events import SlotsDecided
from loopd.journal.state import Attempt
from loopd.journal.values import PlannedRoute, Task
from loopd.results.intervals import Interval
from loopd.results.output import Output
from loopd.results.sources.result_set import Result, ResultSet
from loopd.sampling.sequence import turns_of
from loopd.schedule import Durations, time_left, wall_seconds

# Metres of route for each second of game time, stops included. Whole published runs span 0.95 to 3.96.
SPEED = Interval(0.9, 4.0)
_TOWN_SPEED_LIMIT = 30 / 3.6
NEARLY_THE_BEST = 0.9
SCENARIO_TIMER = 240
"""Game seconds for which each of these scenarios can switch an evaluator's blocked test off."""
TIMED_SCENARIOS = re.compile(
    "Accident|BlockedIntersection|ConstructionObstacle|CrossingBicycleFlow|EnterActorFlow|HazardAtSideLane|HighwayExit"
    "|Interurban|InvadingTurn|MergerIntoSlowTraffic|(Non)?SignalizedJunction|ParkedObstacle|ParkingExit"
    "|SequentialLaneChange|T_Junction|VehicleOpensDoor"
)


class Sharing:
    def __init__(self, decisions: Sequence[SlotsDecided] = ()) -> None:
        self._decisions = decisions
        self.gpus = 1
        """How many GPUs the measured host had in use."""
        self.gains = {1.0: 1.0}
        """The gain for each number of slots per GPU: their ticks per second, divided by those of one slot."""
        for found in filter(None, (decision.comparison for decision in decisions)):
            self.gpus = max(found.gpus, 1)
            if found.more > self.gpus:
                self.gains[found.more / self.gpus] = self.gain(found.fewer / self.gpus) * found.gain

    @property
    def is_measured(self) -> bool:
        return len(self.gains) > 1

    @property
    def best(self) -> float:
        """The fewest slots on each GPU that come near the highest gain."""
        return min(each for each, gain in self.gains.items() if gain >= NEARLY_THE_BEST * max(self.gains.values()))

    def gain(self, on_each_gpu: float) -> float:
        """Assumes no extra speed above the largest number of slots that was measured."""
        levels = sorted(self.gains)
        return float(np.interp(on_each_gpu, levels, [self.gains[level] for level in levels]))

    def slowdown(self, on_each_gpu: float) -> float:
        """How much longer a route takes than on a GPU of its own. 1 if that was not measured."""
        return max(on_each_gpu / self.gain(on_each_gpu), 1) if self.is_measured else 1

    def slowdown_of(self, attempt: Attempt) -> float:
        """The attempt's slowdown, from the number of slots that were open halfway through it."""
        halfway = (attempt.started.utc + (attempt.ended or attempt.started).utc) / 2
        taken = bisect(self._decisions, halfway, key=lambda decision: decision.utc)
        return self.slowdown(self._decisions[taken - 1].slots / self.gpus) if taken else 1


@dataclass(frozen=True)
class AgentEstimate:
    wall_game: Interval
    measured_routes: int
    """How many routes `wall_game` was measured on. 0 if it comes from the config."""
    includes_loading: bool
    """Whether loading towns and models is included. Only a run's log records that time."""
    stuck_route_seconds: Interval
    worst_route_seconds: float
    stamps: list[str]
    """The stamps of the results that were measured."""


class Estimate(Output):
    tasks: int
    slots: int
    """With `auto`, the number of slots that loopd is expected to choose."""
    sharing_gain: float | None
    """The slots' ticks per second, divided by those of one slot per GPU. None if no earlier run has measured that."""
    expected_seconds: Interval
    worst_case_seconds: float
    """The wall time if every task took as long as the slowest agent on the worst route."""
    stuck_game_seconds: float
    routes_without_blocked_test: int
    """How many routes have a scenario that switches the evaluator's blocked test off."""
    longest_stuck_game_seconds: float
    """How long a stuck car can stand on those routes. If there are none, this equals `stuck_game_seconds`."""
    agents: dict[str, AgentEstimate]
    deadline_seconds: float | None
    slots_for_deadline: int | None
    """The fewest slots that meet the deadline at the high end of the range. None if no number does."""


def estimate(
    config: Config,
    routes: Mapping[str, PlannedRoute],
    rules: Rules,
    evidence: Mapping[str, Sequence[ResultSet]],
    *,
    stuck: float | None = None,
    deadline: float | None = None,
) -> Estimate:
    """`evidence` has the earlier results of each agent that has any."""
    untested = [] if stuck else [route for route in routes.values() if _suspends_blocked_test(config, rules, route)]
    stuck = stuck or config.runner.blocked_seconds or float(rules.criteria["blocked"]["seconds"])
    stands = (min(SCENARIO_TIMER + stuck, _longest_game_time(rules, route.length)) for route in untested)
    standing = Interval(stuck, max([stuck, *stands]))
    longest = _longest_game_time(rules, max(route.length for route in routes.values()))
    agents = {name: _agent(name, config, evidence.get(name, ()), standing, longest) for name in config.agents}
    tasks = [Task(*parts) for parts in product(config.agents, routes, config.routes.seeds)]

    paces = {name: (each.wall_game.low / SPEED.high, each.wall_game.high / SPEED.low) for name, each in agents.items()}
    durations = _durations(routes, {name: math.sqrt(low * high) for name, (low, high) in paces.items()}, evidence)
    doubts = {name: math.sqrt(high / low) for name, (low, high) in paces.items()}
    order = turns_of([(route, seed) for seed in config.routes.seeds for route in routes], len(routes))
    worst_route = max(agent.worst_route_seconds for agent in agents.values())

    measured = (_sharing(results) for sets in evidence.values() for results in sets)
    sharing = next((one for one in measured if one.is_measured), Sharing())
    gpus = _gpus(config, sharing)
    planned = round(sharing.best * gpus) if config.simulator.is_auto else config.slot_count

    def worst_case(slots: int) -> float:
        return math.ceil(len(tasks) / slots) * worst_route * slowdown(slots)

    def slowdown(slots: int) -> float:
        return sharing.slowdown(min(slots, len(tasks)) / gpus)

    def expected(slots: int) -> Interval:
        ends = time_left(durations, tasks, {}, slots, order, doubts)
        return Interval(*(min(end * slowdown(slots), worst_case(slots)) for end in ends))

    most = round(max(sharing.gains) * gpus) if sharing.is_measured else MAX_SLOTS
    choices = range(1, min(len(tasks), most) + 1)
    enough = choices[bisect_left(choices, True, key=lambda n: expected(n).high <= deadline) :] if deadline else ()
    return Estimate(
        tasks=len(tasks),
        slots=planned,
        sharing_gain=sharing.gain(planned / gpus) if sharing.is_measured else None,
        expected_seconds=expected(planned),
        worst_case_seconds=worst_case(planned),
        stuck_game_seconds=stuck,
        routes_without_blocked_test=len(untested),
        longest_stuck_game_seconds=standing.high,
        agents=agents,
        deadline_seconds=deadline,
        slots_for_deadline=min(enough, default=None),
    )


def _suspends_blocked_test(config: Config, rules: Rules, route: PlannedRoute) -> bool:
    """The native runner has no scenarios, and those of Leaderboard 1.0 have no timer."""
    if config.runner.kind != "evaluator" or config.runner.blocked_seconds or rules.name == "leaderboard-1.0":
        return False
    return any(map(TIMED_SCENARIOS.match, route.scenarios))


def _sharing(results: ResultSet) -> Sharing:
    return Sharing(results.run.slot_decisions if results.run else ())


def _gpus(config: Config, sharing: Sharing) -> int:
    """The number of GPUs. If `auto` may use all of a host's GPUs, assume as many as the measured host had."""
    simulator, cluster = config.simulator, config.cluster
    offered = (cluster and cluster.gpus) or sharing.gpus
    on_a_host = len(set(simulator.model_gpus or simulator.gpus)) or (offered if simulator.is_auto else 1)
    return on_a_host * (cluster.jobs if cluster else 1)


def _longest_game_time(rules: Rules, metres: float) -> float:
    """The game time at which the rules end a route of this length, however it is driven."""
    timeout = rules.criteria["timeout"]
    per_metre = timeout.get("seconds_per_metre") or 1 / (timeout["share_of_speed_limit"] * _TOWN_SPEED_LIMIT)
    return float(min(timeout["seconds"] + per_metre * metres, rules.record.longest_game_time or math.inf))


def _drives(sets: Sequence[ResultSet]) -> list[tuple[Result, Record]]:
    results = (result for results in sets for result in results.counted.values())
    return [(each, record) for each in results if (record := each.record) and not each.cut_short and _ratio(record)]


def _ratio(record: Record) -> float:
    return max(record.ratio or 0, 0)


def _agent(name: str, config: Config, sets: Sequence[ResultSet], stuck: Interval, longest: float) -> AgentEstimate:
    drives = _drives(sets)
    ratios = [_ratio(record) for _, record in drives] or config.agents[name].wall_game
    if not ratios:
        own = label.agent if (label := config.agents[name].label) else name
        raise InputError(
            f"The speed of agent {own!r} is unknown. Add wall_game = [low, high] to [agents.{own}], "
            f"or name earlier results with --from {own}=PATH."
        )
    low, high = min(ratios), max(ratios)
    return AgentEstimate(
        wall_game=Interval(low, high),
        measured_routes=len(drives),
        includes_loading=bool(drives) and all(result.attempt for result, _ in drives),
        stuck_route_seconds=Interval(stuck.low * low, stuck.high * high),
        worst_route_seconds=max([longest * high, *(_seconds(*drive) for drive in drives)]),
        stamps=list(dict.fromkeys(stamp.text for result, _ in drives for stamp in result.stamps)),
    )


def _seconds(result: Result, record: Record) -> float:
    """A run's log gives the time of the whole attempt. A results file gives only the time spent driving."""
    return wall_seconds(result.attempt) if result.attempt else record.meta.duration_system


def _durations(
    routes: Mapping[str, PlannedRoute], paces: Mapping[str, float], evidence: Mapping[str, Sequence[ResultSet]]
) -> Durations:
    """Expected durations with one slot per GPU. A measured route that is not in the config still shows the pace."""
    known = dict(routes)
    durations = Durations(known, paces)
    for agent, results in ((agent, results) for agent, sets in evidence.items() for results in sets):
        sharing = _sharing(results)
        for result, record in _drives([results]):
            route = result.key.route
            if not _is_drive_of(routes.get(route), record):
                route = f"\0{len(known)}"  # no route file can hold this id
                known[route] = PlannedRoute(id=route, town=record.town_name or "", length=record.meta.route_length)
            slowdown = sharing.slowdown_of(result.attempt) if result.attempt else 1
            durations.measure(Task(agent, route, result.key.seed), _seconds(result, record) / slowdown)
    return durations


def _is_drive_of(route: PlannedRoute | None, record: Record) -> bool:
    """Route files reuse ids, so check the town and the length too.

    A driven route is at least as long as the line through its keypoints, and seldom twice as long.
    """
    if route is None or record.town_name not in (None, route.town):
        return False
    return 0.9 * route.length <= record.meta.route_length <= 2 * route.length
