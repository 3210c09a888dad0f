"""The tutorial and the guides work as they are written, and stay short."""

import os
import re
import shlex
import subprocess
import sys
import xml.etree.ElementTree as ET

import pytest
from typer.main import get_command

from loopd.cli import command_line
from tests.support import LOOPD, ROOT, loopd, real_data
from tests.support.evaluators import on_ue5, real_runner
from tests.support.manual import DOCS, blocks, follow, lines_not_printed

TUTORIAL = DOCS / "tutorial.md"
GUIDES = sorted(DOCS.glob("guides/*.md"))
NEED_A_CLUSTER_OR_ENGINE = {"run-on-slurm", "run-in-containers", "run-from-wsl"}
AGENT = """
from leaderboard.autoagents.autonomous_agent import AutonomousAgent
from loopd.agents.route_follower import RouteFollower

def get_entry_point():
    return "Mine"

class Mine(AutonomousAgent):
    def set_global_plan(self, *plans):
        self.follower = RouteFollower()
        self.follower.set_global_plan(*plans)

    def sensors(self):
        return self.follower.sensors()

    def run_step(self, inputs, timestamp):
        return self.follower.run_step(inputs, timestamp)
"""


def furnish(home):
    """What the guides expect in a home folder. CARLA is the practice simulator, and the benchmark has three routes."""
    runner, maps = real_runner("BENCH2DRIVE"), real_data() / "maps"
    subprocess.run(["cp", "--recursive", "--symbolic-link", runner["root"], home / "Bench2Drive"], check=True)
    benchmark = ET.parse(file := home / "Bench2Drive/leaderboard/data/bench2drive220.xml")
    benchmark.getroot()[:] = [each for each in benchmark.getroot() if each.get("id") in ("24224", "24294", "25968")]
    file.unlink()
    benchmark.write(file)
    links = {
        "envs/b2d": runner["python"].parents[1],
        "envs/ue5": on_ue5(runner)["python"].parents[1],
        "carla-0.9.15/PythonAPI": runner["carla_root"] / "PythonAPI",
        **{f"carla-0.9.15/CarlaUE4/Content/Carla/Maps/OpenDrive/{town.name}": town for town in maps.iterdir()},
    }
    files = {"my-model/agent.py": AGENT}
    for version, name in (("0.9.15", "CarlaUE4"), ("0.10.0", "CarlaUnreal")):
        start = shlex.join([*LOOPD, "sim", "--version", version, "--maps", str(maps)])
        files[f"carla-{version}/{name}.sh"] = f'#!/bin/sh\nexec {start} --port "${{3#*=}}"\n'
    for name in (*links, *files):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
    for name, target in links.items():
        (home / name).symlink_to(target)
    for name, text in files.items():
        (home / name).touch(0o755)
        (home / name).write_text(text)


def check(page, folder):
    """A command may exit with 1 only if the page says so in a comment."""
    work = folder / "work"
    work.mkdir()
    if "$ loopd init" in page.read_text() and "~/Bench2Drive" in page.read_text():
        furnish(folder)
    try:
        steps = list(follow(page, work, folder))
    finally:
        for log in work.glob("logs/*.log"):
            loopd("stop", log)
    assert steps
    for command, shown, done in steps:
        assert done.returncode == command.endswith("# exits with 1"), command
        assert lines_not_printed(shown, done.stdout) == [], command
        assert shown or not command.startswith("loopd"), f"the page does not show what `{command}` prints"


def test_the_tutorial(tmp_path):
    check(TUTORIAL, tmp_path)


@pytest.mark.long
@pytest.mark.timeout(1200)
@pytest.mark.parametrize("name", [page.stem for page in GUIDES if page.stem not in NEED_A_CLUSTER_OR_ENGINE])
def test_a_guide(tmp_path, name):
    page = DOCS / f"guides/{name}.md"
    assert "sh" not in [language for language, _, _ in blocks(page)]
    check(page, tmp_path)


@pytest.mark.long
@pytest.mark.timeout(1200)
@pytest.mark.parametrize("source", ["the tutorial", "a wheel", "a git URL"])
def test_the_demo_runs_after_an_install_from(tmp_path, source):
    clone, elsewhere = tmp_path / "clone", tmp_path / "elsewhere"
    subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
    elsewhere.mkdir()
    (steps,) = (text for language, _, text in blocks(TUTORIAL) if language == "sh")
    install = {
        "the tutorial": "pip install .",
        "a wheel": "pip wheel --no-deps . && pip install loopd-*.whl",
        "a git URL": f"pip install git+{clone.as_uri()}",
    }[source]
    script = f"{steps.replace('pip install .', install)}rm -r loopd configs routes\ncd {elsewhere}\nloopd start"
    env = os.environ | {"PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}
    output = subprocess.check_output(["bash", "-ec", script], cwd=clone, env=env, text=True)
    assert "follower: 4 of 4 tasks counted" in output


def test_a_changed_output_is_noticed():
    output = "one  two\nthree 12 s\n"
    assert lines_not_printed(["one two", "…", "three … s"], output) == []
    assert lines_not_printed(["three … s", "one two"], output) == ["one two"]
    assert lines_not_printed(["one"], output) == ["one"]


def test_loopd_accepts_the_options_of_the_commands_that_are_not_run():
    commands = get_command(command_line()).commands
    texts = [text for page in DOCS.rglob("*.md") for language, _, text in blocks(page) if language == "sh"]
    lines = re.findall(r"^loopd ([a-z].*)", "".join(texts), re.MULTILINE)
    assert lines
    for name, *words in (shlex.split(line, comments=True) for line in lines):
        commands[name].make_context(name, words)  # It raises an error for a wrong or a missing option.


def test_the_pages_for_newcomers_are_short():
    pages = [TUTORIAL, *GUIDES, *DOCS.glob("concepts/*.md")]
    print(words := sum(len(page.read_text().split()) for page in pages), "words")
    assert words < 20_000


def test_the_tutorial_explains_the_few_terms_that_it_needs():
    terms = re.findall(r"^\| (.+?) \|", (DOCS / "reference/glossary.md").read_text().lower(), re.MULTILINE)[1:]
    prose = re.sub(r"```.*?```", "", TUTORIAL.read_text().lower(), flags=re.DOTALL)
    print(used := [term for term in terms if re.search(rf"\b{term}s?\b", prose)])
    assert 0 < len(used) <= 8
    assert [term for term in used if not re.search(rf"\*\*`?{term}`?\*\*", prose)] == []
