import json
from zipfile import ZipFile

import pytest

from loopd.errors import InputError
from loopd.journal import events as ev
from loopd.results.bundle.check import audit_bundle
from loopd.results.bundle.drives import judge_again
from loopd.results.bundle.make import make_bundle
from loopd.results.bundle.manifest import distinct_names
from tests.support import loopd
from tests.support.bundles import audited, edit_lines, lines_of, read_zip, stored_run
from tests.support.results import record
from tests.support.scripted import Script

COMPARISON = "comparisons/ue4-against-ue5.json"


def driven(log, completion=100, agents=("net", "lidar"), route="1", said=""):
    log.parent.mkdir(exist_ok=True)
    script = Script(log, (route,), agents).start()
    script.add(ev.Note, topic="x", text=said)
    for agent in agents:
        script.drive(number := script.begin(route, agent=agent), ticks := 4 * completion)
        drive = {
            "ticks": ticks,
            "driver": judge_again(script.folder(number)).driver,
            "record": record(route, completion),
        }
        script.add(ev.AttemptEnded, attempt=number, slot=0, outcome="scored", cause="completed", **drive)
    return script.stop().log


def bundled(logs, **options):
    made = make_bundle(logs, to := logs[0].with_suffix(".zip"), lambda *_: {}, **options)
    return made, read_zip(to)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    return bundled([driven(folder / "ue4.log"), driven(folder / "ue5.log", 40)])[1]


def test_the_unpacked_runs_open_by_name_and_give_the_comparison_that_the_bundle_holds(tmp_path):
    driven(tmp_path / "logs" / "ue4.log"), driven(tmp_path / "logs" / "ue5.log", 40)
    made = loopd("bundle", "ue4", "ue5", "--to", "a.zip", cwd=tmp_path)
    assert (made.returncode, "2 logs, 1 comparison, 4 traces" in made.stdout) == (0, True)
    result = audit_bundle(tmp_path / "a.zip")
    assert result.findings == []
    assert result.bundle.scores == {"ue4:net": 100, "ue4:lidar": 100, "ue5:net": 40, "ue5:lidar": 40}
    assert any(note.startswith("ue4-against-ue5, net: the gap is -60.00") for note in result.notes)

    with ZipFile(tmp_path / "a.zip") as archive:
        archive.extractall(folder := tmp_path / "unpacked")
    again = loopd("compare", "ue4", "ue5", "--json", cwd=folder)
    assert json.loads(again.stdout) == json.loads((folder / COMPARISON).read_text())
    assert "| net | 100.00 | 40.00 | -60.00 |" in (folder / COMPARISON).with_suffix(".md").read_text()
    assert "`loopd show ue4 ue5`" in (folder / "README.txt").read_text()
    assert loopd("show", "ue4", "ue5", "--to", "site", cwd=folder).returncode == 0


def changed(name, change):
    def forge(files):
        change(content := json.loads(files[name]))
        return files | {name: json.dumps(content).encode()}

    return forge


def without(start):
    return lambda files: {name: content for name, content in files.items() if not name.startswith(start)}


@pytest.mark.parametrize(
    ("forge", "kind", "words"),
    [
        (changed(COMPARISON, lambda it: it["agents"]["net"]["driving_score"].update(b=90.0)), "score", "net.driving"),
        (changed(COMPARISON, lambda it: it["agents"].pop("lidar")), "score", "agents.lidar is None"),
        (changed(COMPARISON, lambda it: it.update(gaps_differ=True)), "score", "gaps_differ is True"),
        (lambda files: files | {COMPARISON: b"[]"}, "score", COMPARISON),
        (without(COMPARISON), "score", f"{COMPARISON}: the bundle lacks it"),
        (without("logs/ue5/2/"), "trace", "ue5: attempt 2: its trace is not in the bundle"),
        (without("results/ue5/"), "score", "ue5: results/ue5/"),
        (
            lambda files: files | {"logs/third.log": files["logs/ue4.log"]},
            "dropped",
            "logs/third.log belongs to no run",
        ),
    ],
)
def test_the_audit_checks_each_run_and_the_comparison(tmp_path, files, forge, kind, words):
    findings = audited(tmp_path, forge(files)).findings
    assert {(finding.kind, words in finding.detail) for finding in findings} == {(kind, True)}


def test_a_manifest_cannot_name_a_run_outside_the_bundle_or_one_that_is_not_there(tmp_path, files):
    for name, message in (("../../ue5", "bundle.json is damaged"), ("ue6", "ue6.log")):
        forge = changed("bundle.json", lambda it, name=name: it["runs"].update({name: it["runs"].pop("ue5")}))
        with pytest.raises(InputError, match=message):
            audited(tmp_path, forge(files))


def test_all_runs_share_their_stand_ins_and_their_secrets(tmp_path):
    first = driven(tmp_path / "acme-a.log", said="/home/zelda/x.pth, /home/zelda/y.pth and API_KEY=open-sesame-42")
    second = driven(tmp_path / "acme-b.log", said="/home/zelda/y.pth")
    edit_lines(
        second,
        lambda lines: lines.insert(2, lines[-1] | {"event": "note", "topic": "y", "text": "zelda said open-sesame-42"}),
    )
    _, files = bundled([first, second], anonymous=True)
    assert not [
        name for name, data in files.items() for word in (b"acme", b"zelda", b"sesame") if word in data + name.encode()
    ]
    said = [
        next(line["text"] for line in lines_of(files[f"logs/run{n}.log"]) if line.get("topic") == "x") for n in (1, 2)
    ]
    assert said[0].split()[1] == said[1]
    assert audited(tmp_path, files).findings == []


def test_runs_of_one_name_of_an_earlier_release_and_of_other_routes_go_together(tmp_path):
    logs = [stored_run(tmp_path), stored_run(tmp_path / "copy"), driven(tmp_path / "far.log", agents=["x"], route="99")]
    made, files = bundled(logs)
    assert [name for name in files if name.startswith("comparisons/")] == ["comparisons/v1-against-v1-2.json"]
    result = audited(tmp_path, files)
    assert (result.findings, list(result.agents)[-1]) == ([], "x")
    assert (
        made.warnings[-1].startswith("The bundle has no comparison of v1 and far.")
        and made.warnings[-1] in result.notes
    )
    with pytest.raises(InputError, match="this run is named twice"):
        make_bundle([logs[0], tmp_path / "copy" / ".." / "v1.log"], tmp_path / "b.zip", lambda *_: {})


def test_names_are_safe_and_distinct():
    assert distinct_names(["a", "A", "a-2", ".b:c", "a.log", "0.9.15"]) == [
        "a",
        "A-2",
        "a-2-2",
        "_b_c",
        "a_log",
        "0.9.15",
    ]
