"""The vision-language agent with its real model, loaded and served. scripts/test-vlm runs this."""

import importlib.util
import json
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

import pytest

from loopd.agents.vlm import Options
from loopd.process.ports import is_free
from tests.support import ROOT, loopd, until
from tests.support.runs import Run, running, start

pytestmark = [
    pytest.mark.long,
    pytest.mark.timeout(1800),
    pytest.mark.skipif(
        not importlib.util.find_spec("transformers"), reason="needs the extra vlm: use scripts/test-vlm"
    ),
]


def test_the_real_model_loads_once_and_drives_two_routes(tmp_path):
    done = loopd("start", ROOT / "configs" / "vlm.toml", "--logs", tmp_path, timeout=1700)
    assert done.returncode == 0, done.stdout + done.stderr
    run = Run(tmp_path / "run1.log")
    assert [(attempt.outcome, attempt.driver.verdict) for attempt in run.attempts] == [("scored", "verified")] * 2
    (loading,) = run.events("note", topic="weights")
    assert [check.data["clean"] for check in run.events("note", topic="reuse")] == [True]

    print(f"\n{loading.text}")
    for attempt in run.attempts:
        answers = [note.data for note in attempt.notes if note.topic == "answer"]
        assert any(answer["choice"] for answer in answers)
        print(
            f"{attempt.task}: {attempt.cause}; wall ÷ game {attempt.record.ratio:.1f}; "
            f"{len(answers)} questions, median {median(answer['seconds'] for answer in answers):.2f} s"
        )


@contextmanager
def serving(model, port):
    """transformers' own OpenAI-style server."""
    command = [Path(sys.executable).with_name("transformers"), "serve", model, "--host=127.0.0.1", f"--port={port}"]
    with subprocess.Popen([*command, "--dtype=float32"], stdout=subprocess.DEVNULL) as server:
        try:
            until(lambda: server.poll() is not None or not is_free(port), 300)
            yield
        finally:
            server.kill()


def test_two_slots_share_a_real_server_whose_death_costs_no_score(tmp_path):
    transformers, model = importlib.import_module("transformers"), str(tmp_path / "model")
    transformers.AutoModelForImageTextToText.from_pretrained(Options().model).save_pretrained(model)
    whole_pictures = {"do_image_splitting": False, "size": {"longest_edge": 512}}  # 17 tiles would take a CPU minutes.
    transformers.AutoProcessor.from_pretrained(Options().model, **whole_pictures).save_pretrained(model)
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    config = json.dumps({"model": f"{model}@http://127.0.0.1:{port}/v1", "every": 40})
    agents = {"vlm": {"file": "loopd:vlm", "config": config}}
    tables = {
        "agents": agents,
        "simulator": {"slots": 2},
        "routes": {"only": ["0", "3"]},
        "recovery": {"patience": 600},
    }
    with ExitStack() as until_the_end:
        with serving(model, port):
            calm = start(tmp_path, name="calm", **tables)
            killed = until_the_end.enter_context(running(tmp_path, name="killed", **tables))
            until(lambda: len(killed.events("note", topic="answer")) >= 3, 600)
        killed.await_event("note", topic="endpoint")
        with serving(model, port):
            assert killed.finish() == 0, killed.output
    for run in (calm, killed):
        seconds = [note.data["seconds"] for note in run.events("note", topic="answer")]
        print(run.log.stem, [(one.task.route, one.cause) for one in run.attempts], f"median {median(seconds):.1f} s")
        assert {attempt.started.slot for attempt in run.attempts} == {0, 1}
    scores = calm.state.scores["vlm"]
    print(scores)
    assert killed.state.scores["vlm"] == scores and len(scores) == 2
