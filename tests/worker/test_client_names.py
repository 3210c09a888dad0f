"""Every name that loopd may use of the `carla` client, against the bindings of five versions.

Types are not inferred. A name in loopd's code counts as a use of every class that has it in any version, so no use is
missed. Each such name that a version lacks must be explained below.
"""

import ast
import os
import re
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

from tests.support import ROOT, bindings, client_python

pytestmark = pytest.mark.long

NOT_OF_A_WHEEL = r"(?!.*wheel).*"
HANDLED = {
    # What a version lacks, and the expressions that may use it.
    # worker/clients.py supplies these.
    "load_world(reset_settings=)": r".*client\.load_world",
    "reload_world(reset_settings=)": r".*client\.reload_world",
    "set_files_base_folder": r".*",
    "shut_down": r".*",
    # These are asked for before they are used. 0.9.10 has a box for vehicles and walkers.
    "bounding_box": r"'bounding_box'|actor\.bounding_box|(.*\.)?(hero|vehicle)\.bounding_box",
    "is_dormant": r"'is_dormant'",
    "is_weather_enabled": r"'is_weather_enabled'|world\.is_weather_enabled",
    # The probe tries this one, and reports if it is missing.
    "get_lightmanager": r"'get_lightmanager'|world\.get_lightmanager",
    # An old client accepts these settings, and does not send them. Its simulator has no such features.
    **dict.fromkeys(
        ("actor_active_distance", "deterministic_ragdolls", "spectator_as_ego", "tile_stream_distance"),
        r"'\w+'|settings\.\w+|\w+=",
    ),
    # The practice simulator runs on loopd's own client.
    "cook_in_memory_map": r"self\.map\.cook_in_memory_map",
}
SAME_SPELLING = {
    # A name that a version lacks, and the expressions in which it means something else.
    "distance": r"(.*location(\(\)|s\[.*\])?|a|old|place|.*centre)\.distance",  # Every version's Location has it.
    "length": r"(.*plan|self)\.length",
    "NONE": r"carla\.LaneMarkingType\.NONE",
    "send": r"'send'|.*link\.send",
    "set_route": r"'set_route'",
    **dict.fromkeys(("location", "position", "radius", "velocity"), NOT_OF_A_WHEEL),
}


@pytest.fixture(scope="module")
def versions():
    folder = Path(os.environ.get("LOOPD_BINDINGS", "/nowhere"))
    if not folder.is_dir():
        pytest.skip("LOOPD_BINDINGS does not name a folder of the bindings' sources; see docs/measurements/accuracy.md")
    found = {version: bindings.of_sources(folder / version) for version in ("0.9.10.1", "1.0")}
    for version in ("0.9.15", "0.9.16", "0.10.0"):
        command = [client_python(version), "-I", bindings.__file__]
        found[version] = set(subprocess.check_output(command, text=True).split())
    assert all("Vehicle.get_location" in names for names in found.values())
    return found


def sources():
    """The workers, the agents, and whatever else imports carla."""
    for file in sorted([*ROOT.glob("loopd/**/*.py"), *ROOT.glob("configs/**/*.py")]):
        text = file.read_text()
        if file.relative_to(ROOT).parts[1] in ("worker", "agents") or "import carla\n" in text:
            yield text


def mentions(texts):
    """Each attribute, keyword and word in a string, and the expressions that it is in."""
    found = defaultdict(set)
    for node in (node for text in texts for node in ast.walk(ast.parse(text))):
        if isinstance(node, ast.Attribute):
            found[node.attr].add(ast.unparse(node))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value.isidentifier():
            found[node.value].add(repr(node.value))
        elif isinstance(node, ast.Call):
            called = getattr(node.func, "attr", None)
            for keyword in filter(None, (keyword.arg for keyword in node.keywords)):
                if called:
                    found[f"{called}({keyword}=)"].add(ast.unparse(node.func))
                else:  # as in `dict(synchronous_mode=True)` and `StandIn(get_map=...)`
                    found[keyword].add(f"{keyword}=")
    return found


def uses(versions, texts):
    found = mentions(texts)
    names = {name: name.replace(".__init__(", "(").rpartition(".")[2] for name in set().union(*versions.values())}
    return {
        name: found[spelling] for name, spelling in names.items() if spelling in found and not spelling.startswith("__")
    }


def gaps(versions, texts):
    """The versions that lack each name. The members of a class that a version lacks cannot be reached there."""
    found = {}
    for name, expressions in uses(versions, texts).items():
        owner = name.rpartition(".")[0]
        lacking = [
            version for version, names in versions.items() if name not in names and (not owner or owner in names)
        ]
        if lacking:
            found[name] = lacking, expressions
    return found


def unexplained(versions, texts):
    found = set()
    for name, (lacking, expressions) in gaps(versions, texts).items():
        allowed = (HANDLED | SAME_SPELLING).get(name.rpartition(".")[2], "")
        found |= {(each, name, *lacking) for each in expressions if not re.fullmatch(allowed, each)}
    return found


def test_each_name_is_in_every_version_or_is_handled(versions):
    texts = list(sources())
    used = uses(versions, texts)
    print(f"{len({name.rpartition('.')[2] for name in used})} names, {len(used)} when counted for each class")
    for name, (lacking, _) in sorted(gaps(versions, texts).items()):
        print(f"{name}: not in {', '.join(lacking)}")
    assert unexplained(versions, texts) == set()


@pytest.mark.parametrize(
    ("code", "name", "lacking"),
    [
        ("velocity.dot(forward)", "Vector3D.dot", ["0.9.10.1"]),
        ("offset.length()", "Vector3D.length", ["0.9.10.1"]),
        ("prop.bounding_box", "Actor.bounding_box", ["0.9.10.1"]),
        ("world.apply_settings(settings, seconds=5)", "World.apply_settings(seconds=)", ["0.9.10.1"]),
        ("carla.WorldSettings(substepping=True)", "WorldSettings.__init__(substepping=)", ["0.9.10.1"]),
        ("carla.MapLayer.All", "MapLayer", ["0.9.10.1"]),
        ("wheel.radius", "WheelPhysicsControl.radius", ["0.10.0"]),
        ("getattr(waypoint, 'is_intersection')", "Waypoint.is_intersection", ["1.0"]),
    ],
)
def test_a_new_use_of_a_missing_name_is_noticed(versions, code, name, lacking):
    assert [name, *lacking] in [found for _, *found in unexplained(versions, [code])]
