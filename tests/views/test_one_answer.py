"""Every view gives the same answer, whatever happened in the run."""

import random
from dataclasses import asdict
from itertools import permutations

import pytest

from loopd.daemon.notifier import notice_of
from loopd.errors import InputError
from loopd.journal import events as ev
from loopd.journal.facts import Depth
from loopd.journal.reader import read_run
from loopd.journal.values import PlannedRoute
from loopd.results import load
from loopd.results.bundle.check import audit_bundle
from loopd.results.bundle.make import make_bundle
from loopd.results.compare import compare
from loopd.results.export import export
from loopd.results.live.followed import FollowedRun
from loopd.results.sources.runs import sets_of_run
from loopd.sampling.sequence import steps
from loopd.views.site.overview import overview, pairs_of
from loopd.views.tables import as_text
from loopd.views.tables.report import report_tables
from loopd.views.terminal.failures import where_points_went
from loopd.views.tracking import summary
from tests.support.results import HIT, RunLog, record

FIELDS = (
    "planned",
    "counted",
    "driving_score",
    "success_rate",
    "completion",
    "reruns",
    "driving_score_floor",
    "under_way",
    "estimate",
)


def planned(numbers):
    return [
        PlannedRoute(id=str(n), town="Town01", length=100, scenarios=[f"type{n % 3}"], path=str(n)) for n in numbers
    ]


class RandomRun:
    def __init__(self, path, chance):
        self.chance = chance
        self.log = RunLog(
            path, ["a", "b"], planned(range(chance.randint(2, 6))), chance.choice([[0], [0, 1], [3, 1]])
        ).start()
        troubles = [self.fail, self.void, self.accept, self.skip, self.race, self.extend, self.halt, self.give_up]
        for _ in range(chance.choice([2, 8, 20, 80])):
            self.state = read_run(path)[0]
            if not self.state.open_tasks():
                break
            (self.drive if chance.random() < 0.7 else chance.choice(troubles))()
        self.state = read_run(path)[0]
        if not self.state.open_tasks():
            self.log.finish(chance.choice(["finished", "finished", "halted"]))
        elif (reason := chance.choice(["halted", "stopped", "lost"])) == "halted":
            self.log.finish(reason)
        elif reason == "stopped":
            self.log.add(ev.DaemonStopped, reason=reason)

    def drive(self, outcome=None):
        order = steps(self.state)
        agent, route, seed = task = self.chance.choice(
            sorted(self.state.open_tasks(), key=lambda task: order.index(task[1:]))[:3]
        )
        result = record(route, self.chance.choice([100, 100, 37.5, 0]), self.chance.choice([None, HIT]))
        outcome = outcome or self.chance.choice(["scored"] * 6 + ["agent_fault", "void"])
        self.log.attempt(route, None if outcome == "agent_fault" else result, agent=agent, seed=seed, outcome=outcome)
        return task

    def fail(self):
        return self.drive("infra_fault")

    def give_up(self):
        self.log.add(ev.TaskSetAside, task=self.fail(), reason="it kept failing")

    def void(self):
        for attempt in self._one(attempt for attempt in self.state.attempts.values() if attempt.may_count):
            self.log.add(ev.AttemptVoided, attempt=attempt.id, by="user", reason="wrong weights")

    def accept(self):
        for attempt in self._one(attempt for attempt in self.state.attempts.values() if attempt.outcome == "void"):
            self.log.add(ev.AttemptAccepted, attempt=attempt.id, reason="it was fine")

    def skip(self):
        self.log.add(ev.TasksSkipped, tasks=self._one(self.state.open_tasks()), reason="broken")

    def race(self):
        self.log.add(ev.RaceStarted, among_agents=True, baseline=None, entrants=2)
        self.log.add(ev.AgentStopped, agent="b", verdict="worse", than="a", routes=2, error=0.01)

    def extend(self):
        header, added = self.state.header, {"agents": [], "routes": [], "seeds": []}
        new = {
            "agents": [f"net{len(header.agents)}"],
            "routes": planned([len(header.routes)]),
            "seeds": [max(header.seeds) + 1],
        }
        added |= self._one(new.items())
        self.log.add(ev.PlanExtended, **added, set_size=0, fingerprint={}, config_path="", config={})

    def halt(self):
        self.log.finish("halted").start()

    def _one(self, choices):
        return [self.chance.choice(choices)] if (choices := list(choices)) else []


def figures(agents):
    return {name: [getattr(agent, field) for field in FIELDS] for name, agent in agents.items()}


def close_to(expected):
    return {
        name: [pytest.approx(each) if isinstance(each, float) else each for each in row]
        for name, row in expected.items()
    }


@pytest.mark.parametrize(
    "seed", [*range(25), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(25, 1000))]
)
def test_every_view_agrees(tmp_path, seed):
    log = RandomRun(tmp_path / "run1.log", random.Random(seed)).log.path
    report, sets, followed = load(log), sets_of_run(log), FollowedRun(log, Depth.BRIEF)
    followed.poll()
    expected = close_to(figures(report.agents))
    assert figures(followed.now().agents) == expected
    assert figures(notice_of(log, followed.state, "halted", "").agents) == expected
    make_bundle([log], tmp_path / "run.zip", lambda *_: {})
    assert figures(audit_bundle(tmp_path / "run.zip").agents) == expected

    export(sets, tmp_path / "out")
    read_back = load(tmp_path / "out")
    assert figures(read_back.agents) == {name: row for name, row in expected.items() if not report.agents[name].stopped}
    assert {(*asdict(row).values(),)[:7] for row in read_back.routes} <= {
        (*asdict(row).values(),)[:7] for row in report.routes
    }

    site, tracked = overview(sets), summary(followed.state)
    for number, (results, agent) in enumerate(zip(sets, report.agents.values(), strict=True)):
        score = None if agent.under_way else agent.driving_score
        assert site["agents"][number]["score"] == tracked.get(f"{results.name}/driving_score") == score
        tasks = [task for task in site["tasks"] if task["agent"] == number]
        rows = {(row.route, row.seed): row.score for row in report.routes if row.agent == results.name}
        assert {(task["route"], task["seed"]): task["score"] for task in tasks} == rows
        assert all(task["reason"] for task in tasks if task["score"] is None)
        if score is not None:
            assert agent.estimate is None
            assert sum(sum(task["lost"].values()) for task in tasks) / len(tasks) == pytest.approx(
                100 - score, abs=0.01
            )
            said = [float(part.split()[-1]) for part in (where_points_went(results) or "none 0").split(", ")]
            assert sum(said) == pytest.approx(100 - score, abs=0.05 * len(said) + 1e-6)
    has_a_score = any(not agent.under_way and not agent.stopped for agent in report.agents.values())
    assert ("Driving score" in as_text(report_tables(report)["scores"])) == has_a_score

    for a, b in permutations(sets, 2):
        ((_, _, found),) = pairs_of([a, b])
        drawn = [(a.run.attempts[first], b.run.attempts[second]) for first, second in found["pairs"]]
        if not drawn:
            with pytest.raises(InputError):
                compare(a, b)
            continue
        compared = compare(a, b)
        flipped = [
            one.task[1:]
            for one, other in drawn
            if a.success_rule.met_by(one.record) != b.success_rule.met_by(other.record)
        ]
        assert (len(drawn), sorted(flipped)) == (
            compared.pairs,
            sorted((each.route, each.seed) for each in compared.flipped),
        )
