import re
import tomllib

import pytest

from loopd.config.agent import Agent
from loopd.config.profiles import load_profile, profile_names
from tests.support import ROOT

GUIDE = (ROOT / "docs/reference/agents.md").read_text("utf-8")


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL)


def test_the_examples_are_valid_tables():
    assert [Agent(**table) for text in examples("toml") for table in tomllib.loads(text)["agents"].values()]


@pytest.mark.parametrize("name", profile_names())
def test_the_ranges_are_those_of_the_profiles(name):
    low, high = load_profile(name).agent["wall_game"]
    assert re.search(rf"^\| `{re.escape(name)}` .* {low} to {high} \|$", GUIDE, re.MULTILINE)
