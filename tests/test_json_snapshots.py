"""Every field of `--json` output that a release printed keeps its name and value. Fields may be added.

The snapshots are what the release printed for its stored run. Never write one anew.
"""

import json
import shutil

import pytest

from tests.support import ROOT, loopd
from tests.support.runs import write_config

STORED = ROOT / "tests" / "stored"
COMMANDS = {
    "status": "status v1",
    "report": "report v1",
    "compare": "compare v1 v1",
    "audit": "audit v1",
    "timeline": "timeline v1",
    "estimate": "estimate config.toml --from v1",
}
# Released values that were wrong, each with its right value. The changelog has the upgrade steps.
CORRECTED = {
    "$.agents.follower.intervals.driving_score_over_routes": None,  # it had no width, and stood on two routes
    "$.agents.follower.intervals.success_rate_over_routes": None,  # it stood on two routes
    "$.agents.slow.estimate": None,  # a finished run has a score
    "$.ledger.Mean vehicles within 50 m.a[0]": {"5.1": "5.2"},  # it included a drive that has no pair
}
GONE, ADDED = "the estimate takes 1 task set aside as 0", ": skipped by the user: a wrong map"


def differences(released, now, place="$"):
    corrected = CORRECTED.get(place, released)
    released = corrected.get(released, released) if place in CORRECTED and corrected else corrected
    if place.endswith(".remarks"):
        released = [remark for remark in released if remark != GONE]
    if place.endswith(".detail"):
        now = now.replace(ADDED, "")
    if place == "$.ledger":  # It may gain rows.
        released, now = ({row["item"]: row for row in rows} for rows in (released, now))
    if isinstance(released, dict) and isinstance(now, dict):
        for key, value in released.items():
            yield from differences(value, now[key], f"{place}.{key}") if key in now else [f"{place}.{key} is gone"]
    elif isinstance(released, list) and isinstance(now, list) and len(released) == len(now):
        for index, pair in enumerate(zip(released, now, strict=True)):
            yield from differences(*pair, f"{place}[{index}]")
    elif now != (pytest.approx(released, rel=1e-12) if isinstance(released, float) else released):
        yield f"{place} was {released!r}, and is {now!r}"


@pytest.mark.parametrize("name", COMMANDS)
def test_the_released_fields_are_still_printed(tmp_path, name):
    shutil.copytree(STORED, tmp_path / "logs")
    write_config(tmp_path)
    now = json.loads(loopd(*COMMANDS[name].split(), "--json", cwd=tmp_path).stdout)
    assert list(differences(json.loads((STORED / "v1-json" / f"{name}.json").read_text()), now)) == []


@pytest.mark.parametrize(
    ("name", "command"),
    {
        "status": "status second",
        "report": "report second",
        "compare": "compare second:follower second:slow",
        "audit": "audit second",
        "audit-bundle": "audit logs/second.zip",
        "timeline": "timeline second --attempt 2",
    }.items(),
)
def test_so_are_those_of_the_second_release(tmp_path, name, command):
    stored = shutil.copytree(STORED / "second-release", tmp_path / "logs")
    now = json.loads(loopd(*command.split(), "--json", cwd=tmp_path).stdout)
    assert list(differences(json.loads((stored / "json" / f"{name}.json").read_text()), now)) == []


def test_a_lost_or_changed_field_is_seen_and_an_added_one_is_not():
    found = differences({"a": [{"b": 1.0, "c": 2}]}, {"a": [{"b": 1.5, "d": 2}]})
    assert list(found) == ["$.a[0].b was 1.0, and is 1.5", "$.a[0].c is gone"]
