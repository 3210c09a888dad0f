"""Telling from digests which evaluator ran."""

import pytest

from loopd.formats.evaluators import (
    PLAIN_SCRIPT,
    carla_agents,
    identify,
    load_release,
    nearest,
    releases,
    source_digest,
)

LOCAL = "leaderboard_evaluator_local.py"
STATISTICS = "leaderboard/utils/statistics_manager.py"
PLANNER = "agents/navigation/global_route_planner.py"


def ran(files, script=PLAIN_SCRIPT, likely=("leaderboard-2.0",)):
    return identify(files, nearest(files, list(likely)), script)


@pytest.mark.parametrize("release", releases(), ids=lambda release: release.name)
def test_each_release_is_known_by_name_and_only_official_ones_are_unstamped(release):
    identity = ran(release.files)
    assert identity.name == release.name
    assert identity.stamp is None if release.official else identity.stamp.startswith(release.name)
    assert all(f"leaderboard/{script}" in release.files for script in [*release.departs, *release.needs])


@pytest.mark.parametrize("release", [each for each in releases() if each.official], ids=lambda release: release.name)
def test_a_change_to_any_one_file_is_stamped_with_its_name(release):
    for name in release.files:
        assert name in ran(release.files | {name: "changed"}).stamp


def test_a_changed_file_that_is_not_imported_is_no_fork():
    stock = load_release("bench2drive").files
    near = nearest(stock | {"srunner/tools/unused.py": "new"}, [])
    assert identify(stock, near, PLAIN_SCRIPT).stamp is None


def test_carlas_own_package_counts_too():
    stock = load_release("bench2drive").files
    assert all(ran(stock | {PLANNER: known}).stamp is None for known in carla_agents()[PLANNER])
    assert PLANNER in ran(stock | {PLANNER: "changed"}).stamp


def test_line_ends_make_no_difference():
    assert source_digest(b"a = 1\r\nb = 2\r\n") == source_digest(b"a = 1\nb = 2\n") != source_digest(b"a = 1\nb = 3\n")


@pytest.mark.parametrize("rules", ["leaderboard-2.0", "leaderboard-2.1"])
def test_the_stated_rules_break_a_tie_and_nothing_else(rules):
    assert nearest(load_release("leaderboard-2.0").files | {STATISTICS: "changed"}, [rules]).rules == rules
    assert nearest(load_release("bench2drive").files, [rules]).rules == "bench2drive"


def test_a_change_to_a_known_fork_names_the_fork_the_script_and_the_file():
    stamp = ran(load_release("garage-1").files | {STATISTICS: "changed"}, LOCAL).stamp
    assert stamp == f"A fork near to carla_garage's Leaderboard 1.0 ({LOCAL}): it differs in {STATISTICS}"
