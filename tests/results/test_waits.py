from pathlib import Path

from loopd.contract.words import Wait
from loopd.journal.waits import WAITS, shown_as
from loopd.results.live.followed import FollowedRun
from loopd.results.report import build_report
from loopd.results.sources import load_sets
from loopd.results.timeline import build_timeline
from tests.support.scripted import Script


def test_every_wait_is_in_the_table_and_an_unknown_one_shows_its_name():
    assert set(WAITS) == set(Wait)
    assert shown_as("new_wait").phase == "new wait"


def test_the_evaluators_waits_are_not_taken_for_driving(tmp_path):
    script = Script(tmp_path / "run1.log").start()
    number = script.begin("1")
    script.set_up(number)
    script.wait("lay_out", "simulator", 30, source="child", attempt=number)
    script.wait("sensors", "simulator", 4, source="child", attempt=number)
    set_up_until = script.now
    script.end(number)

    followed = FollowedRun(script.log)
    timeline = build_timeline(followed.state, followed.poll())
    (drive,) = (span for lane in timeline.lanes for span in lane.spans if span.kind == "driving")
    assert timeline.began + drive.start == set_up_until
    (agent,) = build_report(load_sets([str(script.log)], Path())).agents.values()
    assert agent.trust.wall_seconds["building routes and sensors"] == 34
