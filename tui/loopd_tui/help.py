"""The keys, and what the words on the screens mean."""

from collections.abc import Iterable
from typing import ClassVar

from rich.table import Column, Table
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Static

from loopd.views.terminal.words import word

KEYS = {
    "Anywhere": {
        "1 to 5": "Show a tab",
        "/  enter": "Filter a list; open the row under the cursor",
        "a  A  g": "Acknowledge one alert; all alerts; go to its attempt",
        "v": "Void the counted attempt under the cursor, and rerun it",
        "x": "Skip the task under the cursor, or unskip it",
        "d  s": "Drain the slot under the cursor; stop the run",
        "ctrl+p": "Search the commands",
        "q": "Close the console. The run continues",
    },
    "In an attempt": {
        "p  n  f": "The previous attempt; the next; follow its slot",
        "z  o": "Zoom the map; show another process's output",
    },
    "In a replay": {
        "space": "Play or pause",
        "-  +": "Slower; faster",
        "[  ]  {  }": "Seek by a step; by 10% of the run. Or click on the bar",
        "r": "Play from the start of the attempt that is shown",
    },
}

WORDS = {
    "Driver verdicts": {
        "verified": "On every tick, the simulator applied the model's control",
        "foreign": "On some tick, another control was applied, so it is void",
        "suspect": "No per-tick proof, and there are signs of an autopilot",
        "unverified": "No per-tick proof, and no sign of an autopilot",
    },
    "Outcomes": {
        "scored": "The route ended under the benchmark's rules. It counts",
        "agent_fault": "The agent failed while driving. Its partial score counts",
        "infra_fault": "Something other than the agent failed. It is retried",
        "void": "Not the intended test. It counts only if you accept it",
        "interrupted": "The daemon was stopped. The task is retried",
    },
}


STALLS = {
    "traffic": "The car waits behind a stopped vehicle",
    "model": "The road is free, or the car is stuck outside its lane",
    "unclear": "The evidence is mixed. No label changes a score",
}


class Help(ModalScreen[None]):
    BINDINGS: ClassVar = [("escape,question_mark,q", "dismiss", "Close")]

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog") as page:
            page.border_title, page.border_subtitle = "Help", "↑ ↓ scroll · esc closes"
            for heading, keys in KEYS.items():
                yield _section(heading, ((Text(key, "cyan"), meaning) for key, meaning in keys.items()))
            for heading, words in WORDS.items():
                yield _section(heading, ((word(name), meaning) for name, meaning in words.items()))
            yield _section("Stalls", ((Text(kind, "yellow"), meaning) for kind, meaning in STALLS.items()))


def _section(heading: str, rows: Iterable[tuple[Text, str]]) -> Static:
    grid = Table.grid(Column(width=15), Column())
    grid.add_row(Text(heading, "bold"))
    for term, meaning in rows:
        grid.add_row(term, Text(meaning))
    return Static(grid)
