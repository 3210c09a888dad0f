import re
import subprocess
import sys

import pytest

from loopd import __version__
from loopd.drills import drill_names
from loopd.journal.events import Event
from tests.support import ROOT

README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").rglob("*.md"))


def page(name):
    return (ROOT / "docs" / name).read_text()


@pytest.mark.parametrize("name", ["commands", "config", "causes"])
def test_a_generated_page_is_current(name):
    script = ROOT / "scripts" / f"{name}_manual.py"
    assert page(f"reference/{name}.md") == subprocess.check_output([sys.executable, script], text=True), (
        "run scripts/manual"
    )


def anchors(path):
    """The names that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(link, source):
    file, _, anchor = link.partition("#")
    target = source.parent / file if file else source
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("path", [README, ROOT / "CHANGELOG.md", *PAGES], ids=lambda path: path.name)
def test_links_lead_to_a_page_and_its_heading(path):
    links = re.findall(r"\]\((?!https?:)([^)]+)", path.read_text())
    assert [link for link in links if not leads_somewhere(link, path)] == []


def test_the_code_and_the_templates_name_pages_that_exist():
    files = [*ROOT.glob("configs/*.toml"), *ROOT.glob("loopd/**/*.py")]
    links = {link for path in files for link in re.findall(r"docs/[\w/-]+\.md", path.read_text())}
    assert links
    assert [link for link in links if not leads_somewhere(link, README)] == []


def test_the_index_and_the_site_list_every_page():
    names = [str(path.relative_to(ROOT / "docs")) for path in PAGES if path.name != "index.md"]
    assert [name for name in names if f"({name})" not in page("index.md")] == []
    assert [name for name in names if f'"{name}"' not in (ROOT / "zensical.toml").read_text()] == []


def test_every_drill_and_event_is_listed():
    events = [kind.model_fields["event"].default for kind in Event.__args__]
    assert [name for name in drill_names() if f"`{name}`" not in page("reference/practice-simulator.md")] == []
    assert [name for name in events if f"`{name}`" not in page("contributing/log-format.md")] == []


def test_the_files_that_the_pages_name_exist():
    text = "".join(path.read_text() for path in [README, *PAGES])
    named = set(re.findall(r"(?<![\w/])(?:tests|scripts)/[\w/.-]*\w", text))
    assert named
    assert [name for name in sorted(named) if not (ROOT / name).exists()] == []


def test_each_figure_of_the_readme_is_on_the_benchmarks_page():
    figure = r"\d+(?:\.\d+)?(?:×|%| hours)"
    assert (claimed := set(re.findall(figure, README.read_text())))
    assert claimed - set(re.findall(figure, page("measurements/benchmarks.md"))) == set()


def test_the_changelog_begins_with_this_release():
    assert re.search(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[1] == __version__
