"""What is kept of an agent's words. tests/views/site/test_words.py has them in a real run."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from loopd.agents import note
from loopd.contract.speech import MOST_FOR_A_TICK
from loopd.worker.model import speech, words_file


@pytest.fixture(autouse=True)
def nothing_heard():
    speech.take()


def printed(*pieces):
    for piece in pieces:
        speech._heard.add(piece)
    return [each["text"] for each in speech.take()]


def test_a_progress_bar_leaves_its_last_state_and_empty_lines_nothing():
    assert printed("1%\r50%\r", "100%", "\r\n\n", "done\n") == ["100%\ndone"]
    assert printed("\n") == []
    inner = [f"\n\r{share}% inner\x1b[A" for share in range(1000)]
    assert printed("\r0% outer", *inner, "\r9% outer\n\nafter") == ["9% outer\n999% inner\nafter"]


def test_a_secret_is_masked_also_if_it_is_printed_in_pieces_or_was_exported_late(monkeypatch):
    assert printed("q7Zp31xk", "w0Lm88") == ["q7Zp31xkw0Lm88"]
    monkeypatch.setenv("SERVICE_TOKEN", "q7Zp31xkw0Lm88")
    assert printed("q7Zp31xk", "w0Lm88") == ["***"]
    note("sent", header="is q7Zp31xkw0Lm88", password="hunter22", uses=[{"q7Zp31xkw0Lm88": 3}])
    assert speech.take() == [{"text": "sent", "data": {"header": "is ***", "password": "***", "uses": [{"***": 3}]}}]


def test_a_tick_and_an_attempt_have_their_caps(tmp_path, monkeypatch):
    speech._heard.add("word " * 100_000)
    note("late", [(1, 2)], big=np.zeros(1000))
    kept, noted, rest = speech.take()
    assert (len(kept["text"]), noted) == (MOST_FOR_A_TICK, {"text": "", "path": [(1, 2)]})
    assert "left out" in rest["text"]
    note("", big=np.zeros(1000), small=1)
    assert speech.take()[0]["data"] == {"big": "[too long]", "small": 1}

    monkeypatch.setattr(words_file, "MOST_FOR_AN_ATTEMPT", 100)
    file = words_file.WordsFile(str(tmp_path), speech.take)
    for tick in range(1, 101):
        file.during(tick, lambda: note("ten letters"))
    file.end()
    lines = list(map(json.loads, (tmp_path / "words.jsonl").read_text().splitlines()))
    assert [line["tick"] for line in lines] == [1, 2, 3, *range(51, 101)]
    assert "only the last ticks" in lines[2]["text"]


@pytest.mark.parametrize(
    ("path", "kept"),
    [
        ([(1, 2), (3, 4)], [(1, 2), (3, 4)]),
        (np.array([[[1, 2, 9], [3, 4, 9]]], np.float16), [(1, 2), (3, 4)]),
        ([np.array([1, 2])], [(1, 2)]),
        (np.ones((1000, 2)), [(1, 1)] * 100),
        ([1, 2], None),
        (np.zeros((2, 6)), None),
        ([(1, float("nan"))], None),
        ("left", None),
        (object(), None),
    ],
)
def test_a_bad_path_costs_only_itself(path, kept):
    note("plan", path, tensor=np.arange(2), thing={3}, nothing=float("nan"))
    (said,) = speech.take()
    assert (said.get("path"), "cannot keep" in said["text"]) == (kept, kept is None)
    assert said["data"] == {"tensor": [0, 1], "thing": "{3}", "nothing": "NaN"}


def test_a_shown_path_is_noted_when_it_is_new_and_a_missing_attribute_is_named_once():
    shown = speech.ShownAttributes(SimpleNamespace(show_words="net.words", show_path="net.route"))
    agent, said = SimpleNamespace(net=SimpleNamespace(route=[(9, 9)])), []
    for step in range(60):
        shown.before_step(agent)
        if step in (1, 2):
            agent.net.route = np.array([[[1, 0]]])
        shown.after_step(agent)
        said += speech.take()
    assert [each.get("path") for each in said] == [[(1, 0)], [(1, 0)], None]
    assert "net.words, as it has no such attribute" in said[-1]["text"]
