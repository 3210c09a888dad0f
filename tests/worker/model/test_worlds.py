import re
from pathlib import Path

import pytest

from loopd.worker.model.messages import ModelFailure
from tests.support import client_python
from tests.support.models import HERO, ModelServer, agent_file, briefing, drive

AGENTS = Path(__file__).with_name("agents")
TOP = "import bases\nfrom bases import CarlaDataProvider as Provider"
CURIOUS = """
def run_step(self, inputs, timestamp):
    order = inputs["order"][1]
    try:
        print(eval(order["code"]))
    except Exception:
        if not order.get("swallow"):
            raise
    return carla.VehicleControl()
"""


@pytest.fixture(params=["0.9.16", *(pytest.param(client, marks=pytest.mark.long) for client in ("0.9.15", "0.10.0"))])
def server(tmp_path, request):
    file = agent_file(tmp_path, CURIOUS, TOP, "bases.Bench2Drive, Plain")
    with ModelServer(tmp_path, file=file, path=[AGENTS], python=client_python(request.param)) as server:
        yield server


def test_hero_and_map_are_those_of_the_route_and_the_tick(server):
    code = """(
        self.hero_actor.get_transform().location.x, round(self.hero_actor.get_transform().get_forward_vector().y),
        self.hero_actor.get_angular_velocity().z, Provider.get_velocity(Provider.get_hero_actor()),
        Provider.get_map().to_opendrive(),
    )"""
    for opendrive in ("<first/>", "<second/>"):
        model = server.model()
        model.start(briefing(opendrive=opendrive))
        for x in (11, 12):
            model.step(x, 0.05, {"order": {"code": code}}, HERO._replace(location=(x, 0, 0)))
        model.finish()
    expected = [f"({x}.0, 1, 2.0, 3.0, '<{text}/>')" for text in ("first", "second") for x in (11, 12)]
    assert server.output.splitlines() == expected
    assert server.notes("reach") == []


def test_the_heros_plain_facts_need_no_simulator(server):
    code = """(
        self.hero_actor.bounding_box.extent.x, self.hero_actor.get_speed_limit(), self.hero_actor.get_control().gear,
        self.hero_actor.attributes["color"],
    )"""
    hero = HERO._replace(box=((0, 0, 1), (2.5, 1, 1)), attributes={"role_name": "hero", "color": "0,0,0"})
    model = server.model()
    model.start(briefing()._replace(hero=hero))
    moving = hero._replace(speed_limit=50.0, control=[1.0, 0.0, 0.0, False, False, False, 2])
    model.step(1, 0.05, {"order": {"code": code}}, moving)
    assert server.output == "(2.5, 50.0, 2, '0,0,0')\n"


def test_any_other_reach_ends_the_attempt_even_if_swallowed(server):
    calls = {
        "Provider.get_world().get_weather()": "World.get_weather",
        "list(Provider.get_world().get_actors())": "World.get_actors",
        "[actor for actor in Provider.get_world().get_actors()]": "World.get_actors",
        "Provider.get_world().get_actors().filter('*')": "ActorList.filter",
        "Provider.get_map().get_waypoint(None)": "Map.get_waypoint",
        "Provider._map.get_topology()": "Map.get_topology",
        "Provider.get_all_actors()": "CarlaDataProvider.get_all_actors",
        "Provider.get_client().get_trafficmanager()": "Client.get_trafficmanager",
        "self.hero_actor.set_autopilot(True)": "Vehicle.set_autopilot",
        "carla.Client('127.0.0.1', 1)": "carla.Client",
    }
    for code, call in calls.items():
        for swallow in (False, True):
            with pytest.raises(ModelFailure, match=f"{call} needs the simulator") as failure:
                drive(server, readings={"order": {"code": code, "swallow": swallow}})
            assert failure.value.ending == "reached"
    assert drive(server, readings={"order": {"code": "1"}})
    logged = [(note["data"]["call"], note["level"]) for note in server.notes("reach")]
    assert logged == [(call, "warning") for call in calls.values() for _ in range(2)]


def test_a_constructor_may_make_a_client_and_that_is_logged(tmp_path):
    body = "def __init__(self, host, port): assert isinstance(carla.Client(host, port), carla.Client)"
    with ModelServer(tmp_path, file=agent_file(tmp_path, body)) as server:
        drive(server, port=1)
        assert re.search("makes a carla.Client.*bypass_constructor", server.notes("client")[0]["text"])
