import re
import subprocess
import sys

import pytest

from loopd.drills.catalogue import drill_names
from loopd.journal.events import Event
from tests.support import ROOT, loopd

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text()


def test_the_config_page_is_what_the_schema_gives():
    assert page("config.md") == subprocess.check_output([sys.executable, ROOT / "scripts/config_manual.py"], text=True)


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", path.read_text())
    assert [target for target in targets if not (path.parent / target).exists()] == []


def test_the_readme_leads_to_every_page():
    assert [path.name for path in PAGES[1:] if f"(docs/{path.name})" not in PAGES[0].read_text()] == []


def test_every_command_drill_and_event_is_listed():
    commands = re.findall(r"^  ([a-z]+)  ", loopd("--help").stdout.partition("Commands:")[2], re.MULTILINE)
    events = [kind.model_fields["event"].default for kind in Event.__args__]
    assert "start" in commands
    assert [name for name in commands if f"`loopd {name}" not in page("interface.md")] == []
    assert [name for name in drill_names() if f"`{name}`" not in page("drills.md")] == []
    assert [name for name in events if f"`{name}`" not in page("log-format.md")] == []
