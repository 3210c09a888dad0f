import json
import socket
from zipfile import ZipFile

import pytest

from loopd.errors import InputError
from loopd.journal import events as ev
from loopd.results.bundle.anonymous import Anonymiser
from loopd.results.bundle.check import audit_bundle
from loopd.results.bundle.make import make_bundle
from loopd.views.bundle import bundle_pages
from tests.support.bundles import edit_lines, ending, files_of, lines_of, read_zip, stored_run
from tests.support.scripted import Script

SECRETS = ("k3yCanary0123456789", "plaincanaryvalue", "T0CANARY", "runtokencanary", "pa55canary")
NAMES = (
    "zelda",
    "hyrule",
    "kakariko",
    "gerudo",
    "triforce",
    "deku",
    "goron",
    "sheikah",
    "10.1.2.3",
    "2001:db8",
    "Lon Ranch",
)


@pytest.fixture
def log(tmp_path, monkeypatch):
    """The release's run, with canaries wherever a real one has secrets and names."""
    log, run = stored_run(tmp_path), tmp_path / "v1"
    monkeypatch.setattr(socket, "gethostname", lambda: "sheikah")
    (config := tmp_path / "loopd.toml").write_text('[agents.follower.env]\nHF_TOKEN = "plaincanaryvalue"')
    text = log.read_text().replace("/srv/runs/loopd.toml", str(config)).replace("gpu1", "kakariko.hyrule.edu")
    text = text.replace("/opt/loopd", "/home/zelda/Lon Ranch").replace("/srv/runs", "/mnt/triforce")
    text = text.replace('"name":"v1"', '"name":"deku"').replace(
        '\\"camera', '\\"api_key\\": \\"k3yCanary0123456789\\", \\"camera'
    )
    text = text.replace('"notify":[]', '"notify":["curl","https://chat.example/T0CANARY"]')
    log.write_text(
        text.replace('"cluster":null', '"cluster":{"partition":"goron","sbatch":{"mail-user":"zelda@hyrule.edu"}}')
    )
    said = (
        "k3yCanary0123456789 plaincanaryvalue runtokencanary postgres://me:pa55canary@db "
        "Zelda on KAKARIKO and gerudo-07 in goron, sheikah, 10.1.2.3:80, 2001:db8::7, "
        "/home/zelda/Lon Ranch/x.py, triforce/best.pth, C:\\triforce\\a, ~/deku"
    )
    stuck = {
        "pid": 1,
        "command": "ssh deku",
        "state": "S",
        "system_call": "",
        "peers": ["10.1.2.3:2000"],
        "stacks": said,
    }
    loaded = {"inputs": {"/mnt/triforce/w.pth": "0123456789abcdef", "$ZELDA_HOME": "fedcba9876543210"}}
    added = [
        ev.Note(topic="job", text=said, level="stamp", data={"node": "gerudo-07"}, attempt=5),
        ev.Note(topic="loaded", text="", data=loaded, attempt=5),
        ev.HangSeen(role="child", processes=[stuck], attempt=5),
    ]

    def plant(lines):
        ending(lines, 1)["detail"] = ending(lines, 5)["record"]["meta"]["fork's own"] = said
        place = lines.index(ending(lines, 5))
        lines[place:place] = [event.model_dump(mode="json") for event in added]

    edit_lines(log, plant)
    last = run / "attempts/0005-follower-route0-seed0"
    edit_lines(last / "trace.jsonl", lambda lines: lines[0]["echo"].update(reason=said))
    (run / "slurm").mkdir()
    for path in (run / "slurm/job.sh", last / "child.out", last / "evidence.json", last / "fallback.txt"):
        path.write_text(said)
    (last / "metric_info.json").write_text(json.dumps({"0": {"note": said}}))
    (last / "clip-000001-000020.mp4").write_bytes(b"video")
    (run / "token").write_text("runtokencanary\n")
    (last / "clip-000030-000040.mp4").symlink_to(run / "token")
    return log


def held(files, words):
    return [(name, word) for name, data in files.items() for word in words if word.lower() in f"{name} {data}".lower()]


def test_a_bundle_holds_no_secret_and_only_the_listed_files(log):
    files = files_of(log)
    assert held(files, SECRETS) == []
    assert {word for _, word in held(files, NAMES)} == set(NAMES)
    assert {name.rpartition("/")[2] for name in files} == {
        "run.log", "trace.jsonl", "plan.json", "fallback.txt", "results.json", "0000_res.json", "0005_res.json",
        "metric_info.json", "bundle.json", "SHA256SUMS",
    }  # fmt: skip
    assert json.loads(files["bundle.json"])["models"]["follower"]["/mnt/triforce/w.pth"] == "0123456789abcdef"


def test_an_anonymous_bundle_holds_no_name_and_audits_clean(log, tmp_path):
    make_bundle([log], to := tmp_path / "a.zip", bundle_pages, anonymous=True, clips=True)
    files = read_zip(to)
    assert held(files, [*SECRETS, *NAMES, str(tmp_path), tmp_path.name, "fedcba9876543210"]) == []
    assert [data for name, data in files.items() if name.endswith(".mp4")] == [b"video"]
    assert b"could forge all of it" in files["README.txt"]
    assert "0123456789abcdef" in json.loads(files["bundle.json"])["models"]["follower"].values()
    with ZipFile(to) as archive:
        assert {(entry.date_time[0], entry.extra) for entry in archive.infolist()} == {(1980, b"")}
    result = audit_bundle(to)
    assert (result.findings, result.driving_score) == ([], 100)


def test_ordinary_words_and_chosen_names_stay(tmp_path):
    script = Script(tmp_path / "a.log", agents=("zelda-v2",), routes=("split/3",)).start()
    script.add(ev.Note, topic="x", text="/home/zelda/a.py and /home/model/b.py", source="model")
    events = lines_of(script.log.read_bytes())
    anonymiser = Anonymiser(events, 0)
    plain = "at 12:30:05, 3 m/s in CARLA 0.9.15 on 127.0.0.1:2000 hit vehicle.audi.tt; srunner/tools/x.py differs."
    assert anonymiser.text(plain) == plain
    header, *_, note = map(anonymiser.fields, map(ev.EVENT.validate_python, events), events)
    assert (header["agents"], header["routes"][0]["id"]) == (["zelda-v2"], "split/3")
    assert (note["source"], note["text"]) == ("model", "/path1.py and /path2.py")
    assert anonymiser.revealing_names() == ["zelda-v2"]


def test_nothing_is_replaced_and_a_live_run_is_refused(tmp_path):
    script, to = Script(tmp_path / "a.log").start(), tmp_path / "a.zip"
    with script.held(), pytest.raises(InputError, match="still going"):
        make_bundle([script.log], to, bundle_pages)
    to.write_text("mine")
    with pytest.raises(InputError, match="already there"):
        make_bundle([script.log], to, bundle_pages)
    assert to.read_text() == "mine"


def test_metrics_that_are_not_json_stay_out(log, tmp_path):
    next(tmp_path.rglob("metric_info.json")).write_text('{"a": "\\x", plaincanaryvalue')
    made = make_bundle([log], to := tmp_path / "a.zip", lambda *_: {})
    assert held(read_zip(to), SECRETS) == []
    assert made.warnings[0].endswith("is incomplete or not JSON, and is left out.")
