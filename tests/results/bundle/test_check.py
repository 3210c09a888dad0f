"""Most forgeries here are made in the run before it is bundled, so every digest and every copy agrees with them."""

import json
import shutil

import pytest

from loopd.errors import InputError
from loopd.journal import events as ev
from loopd.journal.values import Task
from loopd.results.audit import audit
from loopd.results.bundle.check import audit_bundle
from loopd.results.sources.runs import sets_of_run
from tests.support import loopd
from tests.support.bundles import as_lines, audited, edit_lines, ending, files_of, lines_of, stored_run, write_zip
from tests.support.results import HIT, record
from tests.support.scripted import VERIFIED, Script

LANES = "Agent went outside its route lanes for about 9 meters ({}% of the completed route)"


@pytest.fixture
def log(tmp_path):
    return stored_run(tmp_path)


def found(log, files=None):
    findings = audited(log.parent, files or files_of(log)).findings
    return "\n".join(f"{finding.kind}: {finding.detail}" for finding in findings)


def folder(log, attempt):
    return next(log.with_suffix("").glob(f"attempts/{attempt:04}-*"))


def drive(script, route, result, infractions=(), fork=False, **task):
    """To 50%, or to the end."""
    number = script.begin(route, **task)
    here, ticks = {"attempt": number, "slot": 0}, 400 if result.completed else 200
    script.drive(number, ticks)
    if fork:
        script.add(ev.Note, topic="fork", text="A fork of Bench2Drive", level="stamp", **here)
    for index, (kind, message) in enumerate(infractions):
        place = dict.fromkeys(("tick", "game", "speed", "x", "y"), 1)
        script.add(ev.InfractionSeen, number=index, kind=kind, message=message, **place, **here)
    driver = VERIFIED.model_copy(update={"judged": ticks - 1})
    script.add(ev.AttemptEnded, outcome="scored", cause="completed", ticks=ticks, driver=driver, record=result, **here)


def with_penalty(result, penalty):
    scores = {"score_penalty": penalty, "score_composed": penalty * result.scores.score_route}
    return result.model_copy(update={"scores": result.scores.model_copy(update=scores)})


def test_the_releases_run_is_clean_and_its_reruns_and_stamps_are_listed(log):
    result = audited(log.parent, files_of(log))
    assert result.findings == []
    assert (result.bundle.traces, result.bundle.ticks, result.bundle.drivers) == (5, 279, {"verified": 2})
    assert [(rerun.route, rerun.attempt) for rerun in result.bundle.reruns] == [("0", 5), ("5", 4)]
    assert "the GPU was shared" in result.bundle.reruns[0].detail
    assert result.stamps == ["practice simulator: not a CARLA score"]


def test_an_unpacked_bundle_does_not_pass_for_checked(log):
    shutil.unpack_archive(write_zip(log.parent / "a.zip", files_of(log)), log.parent / "unpacked")
    done = loopd("audit", log.parent / "unpacked")
    assert (done.returncode, "Audit its zip" in done.stderr) == (2, True)


def test_a_changed_a_lost_and_an_added_file_do_not_match_the_digests(log):
    files = files_of(log)
    plans = [name for name in files if name.endswith("plan.json")]
    del files[plans[0]]
    findings = audit_bundle(write_zip(log.parent / "a.zip", files | {plans[1]: "{}", "more.txt": ""})).findings
    assert [(finding.kind, finding.detail.split()[0]) for finding in findings] == [
        ("digest", name) for name in ("more.txt", *plans[:2])
    ]


@pytest.mark.parametrize("attempt", [2, 3, 5])
@pytest.mark.parametrize("field", ["control", "applied"])
def test_a_changed_control_is_found(log, attempt, field):
    def change(lines):
        lines[15][field][1] += 0.001

    edit_lines(folder(log, attempt) / "trace.jsonl", change)
    assert found(log).startswith(f"trace: attempt {attempt}: ")


@pytest.mark.parametrize("cut", [slice(60, None), slice(-1, None), slice(30, 31), slice(1, None), slice(None)])
def test_a_cut_trace_is_found(log, cut):
    edit_lines(folder(log, 5) / "trace.jsonl", lambda lines: lines.__delitem__(cut))
    assert found(log).startswith("trace: attempt 5: ")


def test_a_foreign_drive_that_is_called_scored_is_found(log):
    edit_lines(log, lambda lines: ending(lines, 2).update(outcome="scored", driver=ending(lines, 4)["driver"]))
    assert "attempt 2: it counts, but its driver is foreign" in found(log)


@pytest.mark.parametrize("attempt", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("what", ["folder", "lines", "folder lines"])
def test_a_dropped_attempt_is_found(log, attempt, what):
    files, name = files_of(log), folder(log, attempt).name
    kept = as_lines(line for line in lines_of(log.read_bytes()) if line["attempt"] != attempt)
    if "folder" in what:
        files = {path: content for path, content in files.items() if name not in path}
        shutil.rmtree(folder(log, attempt))
    if "lines" in what:
        files["run.log"] = kept
        log.write_bytes(kept)
    for findings in (found(log, files), found(log)):  # taken out of the bundle, and out of the run
        assert ("dropped: " if "lines" in what else f"attempt {attempt}: its trace is not in the bundle") in findings


def test_a_log_that_is_cut_before_its_last_daemon_is_found(log):
    files = {name: content for name, content in files_of(log).items() if "0005-" not in name}
    files["run.log"] = files["run.log"].partition(b'{"event":"attempt_voided"')[0]
    assert "bundle.json lists attempt 5, which the log lacks" in found(log, files)


@pytest.mark.parametrize(
    ("raised", "logged", "expected"),
    [
        (with_penalty(record(1, 100, HIT), 1), [], "score_penalty is 1, but the infractions give 0.6"),
        (record(1), [("collisions_vehicle", "hit")], "the log saw 1 × collisions_vehicle, and its record lists 0"),
        (record(1, 50.5), [], "a completion of 50.5%, but its trace ends at 50%"),
        (
            record(1, 100, {"outside_route_lanes": [LANES.format(2)]}),
            [("outside_route_lanes", LANES.format(9))],
            "the log saw 9% of the drive outside the lanes, and its record has 2%",
        ),
    ],
)
def test_a_score_that_is_raised_everywhere_is_found(tmp_path, raised, logged, expected):
    script = Script(tmp_path / "a.log", routes=("1",)).start()
    drive(script, "1", raised, logged)
    assert expected in found(script.stop().log)


@pytest.mark.parametrize(
    "name", ["run.log", "results/follower/seed0/results.json", "results/follower/seed0/res/0001_res.json"]
)
def test_a_score_that_is_raised_in_one_file_is_found(tmp_path, name):
    script = Script(tmp_path / "a.log", routes=("1",)).start()
    drive(script, "1", record(1, 100, HIT))
    files = files_of(script.stop().log)
    assert found(script.log, files) == ""
    assert "score: results/follower/" in found(script.log, files | {name: files[name].replace(b"60.0", b"90.0")})


def test_a_forks_own_penalty_is_a_note(tmp_path):
    script = Script(tmp_path / "a.log", routes=("1",)).start()
    drive(script, "1", with_penalty(record(1, 100, HIT), 0.8), fork=True)
    result = audited(tmp_path, files_of(script.stop().log))
    assert result.findings == []
    assert "a collisions_vehicle factor of 0.8" in result.notes[0]


def test_a_killed_daemon_a_task_set_aside_and_a_race_are_no_findings(tmp_path):
    script = Script(tmp_path / "a.log", agents=("good", "poor")).start()
    script.drive(script.begin("1"), 50)
    script.log.write_text(script.log.read_text() + '{"event":"note","te\n')
    (script.folder(next(script._numbers)) / "trace.jsonl").touch()  # The kill came before this attempt's line.
    script.start()
    drive(script, "1", record(1))
    drive(script, "1", record(1, 50), agent="poor")
    script.add(ev.AgentStopped, agent="poor", verdict="worse", than="good", routes=1, error=0.05)
    script.add(ev.TaskSetAside, task=Task("good", "2", 0), reason="it kills the simulator")
    result = audited(tmp_path, files_of(script.stop().log))
    assert (result.findings, result.counted, result.planned) == ([], 2, 4)
    assert "good, route 2, seed 0 was set aside: it kills the simulator" in result.notes
    assert json.loads(result.model_dump_json())["bundle"]["scores"] == {"good": 50, "poor": None}
    assert [finding.detail[:5] for finding in audit(sets_of_run(script.log)).findings] == ["good:"]


@pytest.mark.parametrize(
    ("event", "fields", "expected"),
    [
        ("attempt_started", {"folder": "../.."}, "outside the bundle"),
        ("attempt_started", {"folder": "/"}, "outside the bundle"),
        ("run_started", {"seeds": list(range(60_000))}, "plans 120,000 tasks"),
        ("run_started", {"rules": "../x"}, "There is no rule set"),
        ("note", {"topic": "junction"}, "not in the form that loopd writes"),
    ],
)
def test_a_log_that_loopd_would_not_write_is_refused(log, event, fields, expected):
    files = files_of(log)
    lines = [line | fields if line["event"] == event else line for line in lines_of(files["run.log"])]
    with pytest.raises(InputError, match=expected):
        audited(log.parent, files | {"run.log": as_lines(lines)})


def test_a_task_that_the_user_skipped_is_a_note(tmp_path):
    script = Script(tmp_path / "a.log").start()
    script.add(ev.TasksSkipped, tasks=[Task("follower", "2", 0)], reason="its map is broken")
    drive(script, "1", record(1))
    result = audited(tmp_path, files_of(script.stop().log))
    assert (result.findings, result.driving_score) == ([], 50)
    assert any(note.endswith("skipped by the user: its map is broken") for note in result.notes)
