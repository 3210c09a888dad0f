from itertools import combinations

from loopd.journal import events as ev
from loopd.journal.reader import LogReader, read_run
from loopd.journal.values import HangEvidence
from loopd.results.timeline import build_timeline
from loopd.results.timeline.perfetto import perfetto_trace
from tests.support.scripted import STALL, VERIFIED, Script, healthy, missed_rendezvous


def timeline(script, live=False):
    events = list(LogReader(script.log).read())
    if live:
        with script.held():
            return build_timeline(read_run(script.log)[0], events, script.now)
    return build_timeline(read_run(script.log)[0], events)


def sentences(script, live=False):
    return [finding.sentence for finding in timeline(script, live).findings]


def spans(timeline, name, kind):
    lanes = [lane for lane in timeline.lanes if lane.name == name]
    return [
        (span.name, round(span.start), round(span.end), span.how)
        for lane in lanes
        for span in lane.spans
        if span.kind == kind
    ]


def given_up(tmp_path):
    script = Script(tmp_path / "run1.log").start()
    model = script.process("model")
    script.wait("connect", "model", 120, "gave_up", budget=120)
    return script, model


def test_a_stall_is_a_finding_with_its_whole_cost(tmp_path):
    script = Script(tmp_path / "run1.log").start()
    here = {"attempt": script.begin("1"), "slot": 0}
    script.add(ev.StallSeen, 50, stall=STALL, **here)
    script.now += 15
    assert spans(timeline(script, live=True), "child", "stall") == [("model", 7, 67, "open")]
    script.add(ev.StallSeen, 30, stall=STALL.model_copy(update={"wall_seconds": 90, "over": True}), **here)
    script.end(1, cause="blocked")
    (finding,) = timeline(script.stop()).findings
    assert (finding.kind, finding.attempt, finding.time, finding.until) == ("stall", 1, 7, 97)


def test_nobody_is_said_to_wait_for_itself(tmp_path):
    script = Script(tmp_path / "run1.log").start()
    script.wait("import", "child", 9, "gave_up", source="child")
    assert sentences(script.stop()) == ["the child's import timed out after 9 s."]


def test_a_late_dial_is_told_by_how_much(tmp_path):
    whole = timeline(missed_rendezvous(tmp_path / "run1.log"))
    cause, outcome = whole.findings
    assert cause.sentence.startswith(
        "the daemon timed out after 120 s, and the model first tried to connect 31 s later. It took 151 s"
    )
    assert (outcome.kind, outcome.attempt) == ("infra_fault", 1)
    assert (whole.of_attempt(1).start, whole.of_attempt(1).end) == (2, 153)
    assert whole.of_attempt(2).findings == []


def test_the_first_dial_counts_though_it_reaches_the_log_last(tmp_path):
    script, _ = given_up(tmp_path)
    script.add(ev.Note, 40, topic="dialled", text="", slot=0)
    script.wait("redial", "daemon", 0, source="model", utc=script.now - 30)
    assert "first tried to connect 10 s later" in sentences(script.stop())[0]


def test_another_slots_or_another_processs_dial_is_not_the_late_one(tmp_path):
    script, model = given_up(tmp_path)
    script.dial(slot=1)
    assert sentences(script, live=True) == ["the daemon timed out after 120 s, and the model has not connected."]
    script.add(ev.ProcessEnded, 10, role="model", pid=model, status=1, by_daemon=False, slot=0)
    script.now += 1
    script.process("model")
    script.dial()
    assert sentences(script.stop()) == [
        "the daemon timed out after 120 s, and the model never connected: it exited with status 1 after 130 s.",
        "the model exited with status 1.",
    ]


def test_a_model_that_dialled_all_along_did_not_get_through(tmp_path):
    script, _ = given_up(tmp_path)
    script.wait("redial", "daemon", 5, source="model", utc=script.now - 100)
    script.add(
        ev.WaitBegan, wait="again", what="redial", on="daemon", budget=900, source="model", slot=0, utc=script.now - 95
    )
    assert "had been trying to connect for 90 s" in sentences(script, live=True)[0]


def test_a_model_that_gave_up_first(tmp_path):
    script = Script(tmp_path / "run1.log").start()
    script.wait("redial", "daemon", 60, "gave_up", budget=60, source="model")
    script.now += 30
    script.wait("connect", "model")
    assert sentences(script, live=True) == [
        "the model timed out waiting for the daemon after 60 s (redial), "
        "and the daemon began to wait for it 30 s later."
    ]


def test_a_chain_of_waits_and_a_hang_are_told(tmp_path):
    script = Script(tmp_path / "run1.log").start()
    script.wait("get_world", "simulator", budget=None, source="model")
    script.wait("load", "model", 300, "gave_up", source="child")
    stuck = HangEvidence(pid=7, command="python", state="sleeping", system_call="recvfrom", peers=["127.0.0.1:2000"])
    script.add(ev.HangSeen, 1, role="model", processes=[stuck], slot=0)
    waited, hung = sentences(script, live=True)
    assert waited.endswith("(load), while the model was itself waiting for the simulator (get_world).")
    assert hung == "when the model timed out, process 7 was stuck in recvfrom, connected to 127.0.0.1:2000."


def test_a_wait_that_ends_with_its_process_is_given_up_only_if_it_was_overdue(tmp_path):
    script = Script(tmp_path / "run1.log").start()
    for seconds in (10, 301):
        wait = script.wait("load", "model", source="child")
        script.add(ev.WaitEnded, seconds, wait=wait, how="failed", detail="the process ended")
    assert sentences(script.stop()) == ["the child timed out waiting for the model after 301 s (load)."]


def test_a_warm_process_that_dies_is_told_under_the_attempt_of_that_time(tmp_path):
    script = Script(tmp_path / "run1.log").start()
    first = script.begin("1")
    model = script.process("model", attempt=first)
    script.end(first)
    script.add(
        ev.ProcessEnded, 1, role="model", pid=model, status=-9, by_daemon=False, slot=0, attempt=script.begin("2")
    )
    [died] = timeline(script, live=True).findings
    assert (died.attempt, died.sentence) == (2, "the model died of signal 9.")


def test_an_abort_after_a_good_route_is_no_finding(tmp_path):
    script = Script(tmp_path / "run1.log").start()
    for route, outcome in (("1", "scored"), ("2", "infra_fault")):
        number = script.begin(route)
        child = script.process("child", attempt=number)
        script.add(ev.ProcessEnded, 1, role="child", pid=child, status=-6, by_daemon=False, slot=0, attempt=number)
        script.end(number, outcome)
    findings = timeline(script.stop()).findings
    assert [(finding.kind, finding.attempt) for finding in findings] == [("child_died", 2), ("infra_fault", 2)]


def test_what_a_lost_daemon_left_open_ends_with_it(tmp_path):
    script = healthy(tmp_path / "run1.log")
    assert [finding.kind for finding in timeline(script, live=True).findings] == ["stall"]
    assert spans(timeline(script, live=True), "child", "driving")[1] == ("driving", 68, 88, "open")
    script.now += 1000
    resumed = timeline(script.start().stop())
    assert [finding.kind for finding in resumed.findings] == ["stall", "daemon_lost"]
    assert spans(resumed, "child", "wait")[-1] == ("load", 68, 88, "cut_off")
    assert [span[2:] for span in spans(resumed, "attempts", "attempt") if span[3] != "scored"] == [
        (88, "interrupted")
    ] * 2


def test_slots_on_two_hosts_can_share_a_pid(tmp_path):
    script = Script(tmp_path / "run1.log").start(slots=2)
    for slot in (0, 1):
        script.add(ev.ProcessStarted, role="model", pid=7, born=0, program="", output="", slot=slot)
    script.add(ev.ProcessEnded, 1, role="model", pid=7, status=1, by_daemon=False, slot=0)
    assert [(finding.kind, finding.slot) for finding in timeline(script, live=True).findings] == [("model_died", 0)]


def test_an_executor_that_tells_of_no_wait_drives_from_its_first_verdict(tmp_path):
    script = Script(tmp_path / "run1.log").start()
    number = script.begin("1")
    script.add(ev.DriverJudged, 30, driver=VERIFIED, attempt=number)
    script.now += 10
    assert spans(timeline(script, live=True), "child", "driving") == [("driving", 32, 42, "open")]


def test_perfetto_slices_on_one_thread_nest(tmp_path):
    script = missed_rendezvous(tmp_path / "run1.log").start()
    first = script.wait("launch", "simulator")
    script.now += 1
    script.wait("connect", "model")
    script.add(ev.WaitEnded, 1, wait=first, how="done")
    script.now += 1
    whole = timeline(script.stop())
    slices = [event for event in perfetto_trace(whole)["traceEvents"] if event["ph"] == "X"]
    assert len(slices) == sum(len(lane.spans) for lane in whole.lanes)
    for one, other in combinations(slices, 2):
        if one["tid"] == other["tid"]:
            assert not one["ts"] < other["ts"] < one["ts"] + one["dur"] < other["ts"] + other["dur"]
