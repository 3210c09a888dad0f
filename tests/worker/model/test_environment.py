import json
from pathlib import Path

from loopd.config.environment import ROUTE_PLACEHOLDERS
from loopd.worker.model.environment import placeholders
from loopd.worker.model.messages import AttemptInfo
from tests.support.models import ModelServer, agent_file, briefing, drive

AGENTS = Path(__file__).with_name("agents")
SAVING = """
def setup(self, config):
    os.mkdir(SAVE_PATH + config.split("+")[1])
"""


def two_routes(folder, file, **settings):
    with ModelServer(folder, file=file, **settings) as server:
        drive(server, "1", seed=5)
        drive(server, "2", seed=6)
    return server


def saved(server):
    return [[path.name for path in attempt.glob("agent/*")] for attempt in server.attempts]


def test_a_save_path_read_at_import_leads_to_each_attempts_folder(tmp_path):
    package = tmp_path / "leaderboard/autoagents"
    package.mkdir(parents=True)
    (package / "autonomous_agent.py").write_text("from bases import Bench2Drive as AutonomousAgent")
    top = """
    from leaderboard.autoagents.autonomous_agent import AutonomousAgent
    SAVE_PATH = os.environ["SAVE_PATH"]
    print(os.environ["ROUTES"], os.environ["IS_BENCH2DRIVE"])
    """
    server = two_routes(tmp_path, agent_file(tmp_path, SAVING, top, "AutonomousAgent, Plain"), path=[AGENTS])
    assert saved(server) == [["RouteScenario_1_rep0"], ["RouteScenario_2_rep0"]]
    assert server.output == "/data/routes.xml True\n"


def test_a_base_class_that_only_the_import_reveals_gets_its_save_path_too(tmp_path):
    top = "import bases\nSAVE_PATH = os.environ.get('SAVE_PATH')"
    server = two_routes(tmp_path, agent_file(tmp_path, SAVING, top, "bases.Bench2Drive, Plain"), path=[AGENTS])
    assert saved(server) == [["RouteScenario_1_rep0"], ["RouteScenario_2_rep0"]]
    assert [note["data"] for note in server.notes("import")] == [{"variables": ["SAVE_PATH"]}]


def test_placeholders_are_filled_for_each_attempt(tmp_path):
    (tmp_path / "work").mkdir()
    body = "def setup(self, config): print(os.environ['ABOUT'], os.getcwd(), os.environ.get('SAVE_PATH'))"
    env = {"ABOUT": '{folder} {route} {town} {seed} {"json": {kept}}'}
    server = two_routes(tmp_path, agent_file(tmp_path, body), env=env, cwd=tmp_path / "work")
    assert server.output.splitlines() == [
        f'{tmp_path}/attempt{route} {route} Town01 {route + 4} {{"json": {{kept}}}} {tmp_path}/work None'
        for route in (1, 2)
    ]
    assert server.notes("import") == []


def test_a_route_read_at_import_is_never_stale(tmp_path):
    file = agent_file(tmp_path, "def setup(self, config): print(ROUTE)", "ROUTE = os.getenv('ROUTE')")
    server = two_routes(tmp_path, file, env={"ROUTE": "{route}"})
    assert server.output == "1\n2\n"
    assert [note["data"] for note in server.notes("import")] == [{"variables": ["ROUTE"]}]


def test_the_road_options_are_those_of_carla_root(tmp_path):
    package = tmp_path / "carla_root/PythonAPI/carla/agents/navigation"
    package.mkdir(parents=True)
    (package / "local_planner.py").write_text("import enum\nRoadOption = enum.Enum('RoadOption', 'LEFT B C FOLLOW')")
    body = "def set_global_plan(self, gps, world): print(gps[0][1] is RoadOption.FOLLOW, world[-1][1].name)"
    file = agent_file(tmp_path, body, "from agents.navigation.local_planner import RoadOption")
    assert two_routes(tmp_path, file, env={"CARLA_ROOT": f"{tmp_path}/carla_root"}).output == "True LEFT\n" * 2


def test_the_config_knows_every_placeholder():
    assert set(placeholders(briefing(), AttemptInfo("."))) == set(ROUTE_PLACEHOLDERS)


def test_without_debug_output_there_is_no_save_path_and_loopd_writes_the_metrics(tmp_path, monkeypatch):
    monkeypatch.setenv("SAVE_PATH", str(tmp_path / "from the shell"))
    body = """
    def setup(self, config): self.metric_info = {0: {"location": [1, 2, 3]}}
    def destroy(self): print(SAVE_PATH, os.environ.get("SAVE_PATH")); del self.metric_info
    """
    file = agent_file(tmp_path, body, "SAVE_PATH = os.environ.get('SAVE_PATH')")
    server = two_routes(tmp_path, file, convention="bench2drive", debug_output=False)
    assert server.output == "None None\n" * 2
    for route, attempt in enumerate(server.attempts, start=1):
        written = attempt / f"agent/RouteScenario_{route}_rep0/metric_info.json"
        assert json.loads(written.read_text()) == {"0": {"location": [1, 2, 3]}}
