"""The driver verdict on real runs. The long tests are the sweeps of docs/measurements/accuracy.md."""

import copy
import json

import pytest

from loopd.contract.lines import Control
from loopd.journal.trace import read_trace
from loopd.judge.driver import DriverJudge, echoes, judge_trace
from loopd.practice.faults import HIJACKER
from tests.support import ROOT, client_python
from tests.support.runs import start
from tests.support.sweeps import table

BLIND = {"radar": False, "camera": False}
HIJACKED = Control(HIJACKER.throttle, HIJACKER.steer, 0)
BEFORE_THE_ROUTE = 11
"""The ticks from the hero's spawn, where a fault's are counted from, to the route's first step."""

FAST = {"config": json.dumps(BLIND), "wall_game": [100, 200]}
OVERDOER = {"file": ROOT / "tests/judge/agents/overdoer.py", "config": json.dumps(BLIND)}


def verdicts(run):
    """Each attempt's verdict, which its stored trace must give too."""
    assert run.attempts, run.output
    assert [judge_trace(run.folder(attempt)) for attempt in run.attempts] == [each.driver for each in run.attempts]
    return [attempt.driver for attempt in run.attempts]


def ticks(run, attempt):
    return list(read_trace(run.folder(attempt))[1])


@pytest.fixture(scope="module")
def late_run(tmp_path_factory):
    """An agent with wild controls, on a simulator that echoes late. The first attempt is hijacked."""
    faults = ["late-echo", f"hijack@{BEFORE_THE_ROUTE + 20}"]
    tables = {"simulator": {"faults": faults}, "routes": {"only": ["0"], "seeds": [0, 1, 2, 3]}}
    return start(tmp_path_factory.mktemp("late"), agents={"overdoer": OVERDOER}, **tables)


@pytest.mark.long
def test_a_late_echo_is_measured_and_hides_nothing(late_run):
    first, *others = verdicts(late_run)
    assert (first.verdict, first.foreign_ticks) == ("foreign", [21])
    assert [(verdict.verdict, verdict.late) for verdict in others] == [("verified", 0)] * 4
    assert read_trace(late_run.folder(late_run.attempts[0]))[0].echo.delay == 2
    assert max(each.control.throttle for each in ticks(late_run, late_run.attempts[1])) > 1


def test_the_expected_range_is_learned_from_verified_attempts_alone(late_run):
    *early, last = (read_trace(late_run.folder(attempt))[0].wall_game for attempt in late_run.attempts)
    ratios = [verdict.wall_game for verdict in verdicts(late_run)[1:4]]
    assert early == [None] * 4
    assert last == (min(ratios) / 2, max(ratios) * 2)


def test_without_an_echo_nothing_is_verified_and_only_then_do_hints_count(tmp_path):
    slow = json.dumps(BLIND | {"speed": 5})
    agents = {"plain": {"config": slow}, "too_fast": FAST | {"config": slow}}
    tables = {"simulator": {"faults": ["no-echo"]}, "routes": {"only": ["0"]}, "recovery": {"attempts": 1}}
    run = start(tmp_path, agents=agents, **tables)
    by_agent = {
        attempt.task.agent: (attempt, verdict) for attempt, verdict in zip(run.attempts, verdicts(run), strict=True)
    }
    attempt, verdict = by_agent["plain"]
    assert (attempt.outcome, verdict.verdict) == ("scored", "unverified")
    assert "did not report a known control" in verdict.reason
    attempt, verdict = by_agent["too_fast"]
    assert (attempt.outcome, verdict.verdict) == ("void", "suspect")
    assert "this agent's range is 100 to 200" in verdict.reason


@pytest.fixture(scope="module")
def honest():
    with table("Honest routes", ("verified", "unverified", "suspect", "foreign")) as pairs:
        yield pairs


@pytest.mark.long
@pytest.mark.timeout(900)
@pytest.mark.parametrize("version", ["0.9.15", "0.9.16", "0.10.0"])
def test_no_honest_route_is_flagged(tmp_path, honest, version):
    python = {"python": client_python(version)}
    follower = python | {"file": "loopd:route_follower"}
    agents = {"follower": follower, "very fast": FAST | follower, "out of range": OVERDOER | python}
    for echo, faults, traffic in (("prompt", [], 2), ("late", ["late-echo"], 0)):
        tables = {"simulator": {"version": version, "faults": faults}, "runner": python | {"traffic": traffic}}
        run = start(tmp_path, name=echo, routes={"only": None}, agents=agents, **tables)
        words = [verdict.verdict for verdict in verdicts(run)]
        honest += [(f"{version}, {echo} echo", word) for word in words]
        assert words == ["verified"] * 18


def crawl(folder, name, **tables):
    """A route of a little over 1,000 ticks."""
    agents = {"crawler": {"config": json.dumps(BLIND | {"speed": 0.55})}}
    return start(folder, name=name, agents=agents, **{"routes": {"only": ["0"]}} | tables)


@pytest.mark.long
@pytest.mark.timeout(900)
def test_one_foreign_tick_in_a_thousand_is_caught_wherever_it_falls(tmp_path):
    clean = crawl(tmp_path, "honest")
    header, _ = read_trace(clean.folder(clean.attempts[0]))
    trace = ticks(clean, clean.attempts[0])
    assert len(trace) >= 1000
    judge, rows = DriverJudge(header), []
    judge.see(trace[0])
    for each in trace[1:]:
        nudged = each.applied._replace(steer=each.applied.steer + 1e-4)
        for name, intruder in (("another control", HIJACKED), ("steer off by 0.0001", nudged)):
            twin = copy.deepcopy(judge)
            twin.see(each.model_copy(update={"applied": intruder}))
            rows.append((f"in a stored trace: {name}", twin.verdict().foreign_ticks == [each.tick]))
        judge.see(each)

    for place in (2, 3, 5, 100, 500, len(trace)):
        faults = [f"hijack@{BEFORE_THE_ROUTE + place}"]
        run = crawl(tmp_path, f"at{place}", simulator={"faults": faults}, recovery={"attempts": 1})
        (attempt,), (verdict,) = run.attempts, verdicts(run)
        driven = ticks(run, attempt)
        assert [each.tick for each in driven if echoes(each.applied, HIJACKED)] == [place]
        assert len(driven) < place + 300, "the route did not end early"
        rows.append(("in a real run", attempt.outcome == "void" and verdict.foreign_ticks == [place]))
    with table("One foreign tick", ("caught", "missed")) as pairs:
        pairs += [(name, "caught" if hit else "missed") for name, hit in rows]
    assert all(hit for _, hit in rows)
