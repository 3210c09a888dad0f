import shutil

import pytest

from loopd.errors import InputError
from loopd.journal import events as ev
from loopd.results.sources import load_sets
from loopd.views.site import writer
from tests.support import loopd
from tests.support.site import two_agents


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "as_html", lambda *_, **__: "")  # Its plots take most of the time.
    return two_agents(tmp_path / "run1.log")


def write(script, folder):
    """Returns what identifies each file that was written."""
    writer.write_site(load_sets([str(script.log)], folder), folder)
    return {path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder.rglob("*.*") if path.is_file()}


def test_a_refresh_rewrites_only_what_changed_and_drops_what_is_gone(script, tmp_path):
    before = write(script, tmp_path / "site")
    assert write(script, tmp_path / "site") == before
    script.add(ev.AttemptVoided, attempt=3, by="user", reason="a wrong checkpoint")
    script.drive(script.begin("2"), ticks=20)
    with script.held():
        after = write(script, tmp_path / "site")
    assert {name for name in after if after[name] != before.get(name)} == {
        "3.js",
        "6.js",
        "overview.js",
        "pairs-0.js",
        "pairs-1.js",
    }
    (script.folder(2) / "clip-000021-000140.mp4").unlink()
    assert not [name for name in write(script, tmp_path / "site") if name.endswith(".mp4")]


def test_damaged_or_missing_files_cost_only_what_they_held(script, tmp_path):
    with (script.folder(2) / "trace.jsonl").open("a") as trace:
        trace.write("garbage\n")
    shutil.rmtree(script.folder(3))
    write(script, tmp_path / "site")
    damaged, missing = ((tmp_path / "site" / "data" / "run1" / name).read_text() for name in ("2.js", "3.js"))
    assert "line 202 is damaged" in damaged and '"game":[0.05,' in damaged
    assert "trace.jsonl: the trace is missing" in missing and str(tmp_path) not in missing


def test_a_folder_of_other_files_is_left_alone(script, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(InputError, match="did not write"):
        write(script, tmp_path)
    assert (tmp_path / "index.html").read_text() == "mine"


def test_show_opens_the_site_and_ends_on_the_worst_result(script, tmp_path):
    browser = tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/opened\n')
    browser.chmod(0o755)
    done = loopd("show", "--logs", tmp_path, env={"BROWSER": str(browser)})
    page = tmp_path / "run1" / "site" / "index.html"
    assert (tmp_path / "opened").read_text().strip() == page.as_uri(), done.stderr
    assert done.stdout.splitlines()[-1].startswith(f"{page.as_uri()}#/attempt?")
    assert "on route 2, which scored 50.0" in done.stdout
