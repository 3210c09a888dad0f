import pytest

from loopd.config.settings import Config
from loopd.formats.rules import load_rules
from loopd.journal import events as ev
from loopd.journal.reader import read_run
from loopd.journal.values import HostReading, MemoryReading, PlannedRoute, SlotComparison
from loopd.results.estimate import estimate
from loopd.results.live import run_now
from loopd.results.sources import load_each
from loopd.views.terminal.overview import gpu_lines
from tests.support.scripted import Script

GPU = MemoryReading(name="GPU 0", total=24 * 10**9, used=6 * 10**9, load=0.5, model="[b]L4")
HOST = HostReading(name="h", memory=GPU, gpus=[GPU], cores=8, free_cores=4)
ROUTES = {str(n): PlannedRoute(id=str(n), town="Town01", length=100) for n in range(96)}


def measured(log, slots_while_driving):
    """Four slots tick three times as fast as one, and eight no faster."""
    script = Script(log, routes=("1", "2", "3")).start()
    for fewer, more, gain in ((1, 4, 3), (4, 8, 1)):
        found = SlotComparison(fewer=fewer, more=more, gain=gain, gpus=1)
        decision = {"opened": [], "shed": [], "reason": "trial", "text": "", "needs": {}, "host": HOST}
        script.add(ev.SlotsDecided, slots=slots_while_driving, comparison=found, **decision)
    for route in "123":
        script.attempt(route)
    script.stop()
    return {"follower": [load_each([str(log)], log.parent)[0]]}


def estimated(evidence, deadline=None, **simulator):
    config = Config.model_validate({"simulator": simulator})
    return estimate(config, ROUTES, load_rules("bench2drive"), evidence, deadline=deadline)


def test_an_estimate_uses_the_gain_that_auto_measured(tmp_path):
    evidence = measured(tmp_path / "run.log", 1)
    one, auto, sixteen = (estimated(evidence, slots=slots) for slots in (1, "auto", 16))
    assert (auto.slots, auto.sharing_gain) == (4, 3)
    assert one.expected_seconds.low / auto.expected_seconds.low == pytest.approx(3, rel=0.1)
    assert sixteen.expected_seconds.low == pytest.approx(auto.expected_seconds.low, rel=0.2)
    assert estimated(evidence, slots="auto", model_gpus=[0, 1]).slots == 8
    assert estimated(evidence, deadline=auto.expected_seconds.high / 2).slots_for_deadline is None


def test_routes_that_shared_a_gpu_would_be_quicker_alone(tmp_path):
    alone, shared = (estimated(measured(tmp_path / f"run{slots}.log", slots)) for slots in (1, 4))
    assert shared.expected_seconds.low == pytest.approx(0.75 * alone.expected_seconds.low, rel=0.01)


def test_a_gpu_is_shown_until_its_host_falls_silent(tmp_path):
    script = Script(tmp_path / "run.log").start()
    script.add(ev.HostRead, host=HOST)
    fresh, stale = (run_now(read_run(script.log)[0], True, script.now + age, lambda _: []) for age in (60, 600))
    assert all(part in gpu_lines(fresh.hosts).plain for part in ("GPU 0", "50%", "6.0 of 24.0 GB", "[b]L4"))
    assert not stale.hosts
