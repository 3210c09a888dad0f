"""Forks of the small evaluator, each with the habits of published ones."""

import json
import shutil

import pytest

from loopd.config.plan import load_plan
from loopd.slot.runners.evaluator.checkout import Checkout
from loopd.worker.evaluator.evaluator_modules import Unfit
from loopd.worker.evaluator.flags import command_line
from loopd.worker.evaluator.variables import shown
from tests.support import loopd
from tests.support.evaluators import OBLIGING, copy_of_small, endings, notes, write_routes
from tests.support.runs import stamps_of, start, write_config

ATTENTIVE = OBLIGING.with_name("attentive.py")
SCRIPT, MANAGER, WRAPPER = "leaderboard_evaluator.py", "scenarios/scenario_manager.py", "autoagents/agent_wrapper.py"
AGENT = {"file": ATTENTIVE, "env": {"SEEN": "{folder}/seen.json", "ROUTE": "{route}"}}
SECRET = "hunter2"
PLAIN = """
import carla
from loopd.worker.evaluator.trial_agent import TrialAgent


def get_entry_point():
    return "Plain"


class Plain(TrialAgent):
    def run_step(self, inputs, timestamp):
        return carla.VehicleControl(throttle=0.9)
"""

ANY_SENSORS = {'not {sensor["type"] for sensor in sensors} <= DECODERS.keys()': 'sensors[1]["fork_key"] != 7'}
ANY_SENSORS["self._agent.sensors()]"] = "self._agent.sensors()[:1]]"

# As carla_garage's: changed copies of the script and of two modules lie beside the stock ones.
LOCAL = {
    SCRIPT: {
        "agent_wrapper import": "agent_wrapper_local import",
        "scenario_manager import": "scenario_manager_local import",
        "        Watchdog().start()\n": "        Watchdog().start()\n        Watchdog().stop()\n",
        "os.abort)\n": "os.abort)\n\n    def stop(self):\n        self.join()\n",
        "get_trafficmanager(args.traffic_manager_port)": "get_trafficmanager(args.port + 5)",
        "--traffic-manager-seed": "--trafficManagerSeed",
        '"--debug"):': '"--debug", "--providerSeed"):',
        "agent_class(args.host, args.port, args.debug)": "agent_class(args.agent_config, args.providerSeed)",
        "self.route.route)": 'self.route.route, (os.environ.get("DATAGEN"), bool(os.getenv("WANDB_API_KEY"))))',
        '            args.agent_config += f"+{save_name}"\n': "            dict(os.environ)\n",
        "setup(args.agent_config)": 'setup(args.agent_config, "label", self.client)',
        "destroy()": 'destroy(argparse.Namespace(status=f"after {self.agent_instance.ticks}", live=self.client))',
        "CarlaDataProvider.world = self.client.load_world(town, reset_settings=False)": (
            "CarlaDataProvider.world = self.client.get_world()"
        ),
    },
    MANAGER: {
        "agent_wrapper import": "agent_wrapper_local import",
        "        self._agent.setup_sensors": (
            "        agent.town, agent.events = route.config.town, []\n"
            "        self._events = agent.events\n"
            "        self._agent.setup_sensors"
        ),
        "            tick_count += 1\n": "            tick_count += 1\n            self._events[:] = [tick_count]\n",
    },
    WRAPPER: ANY_SENSORS
    | {
        "        return self._agent()": (
            '        try:\n            return self._agent([["gps", self._sensors[0]]])\n'
            "        except:\n            return self._agent()"
        )
    },
}


def fork(folder, changes, suffix=""):
    """The [runner] table for a copy of the small evaluator with these replacements, in files with this suffix."""
    runner = copy_of_small(folder)
    for name, replacements in changes.items():
        path = runner["root"] / "leaderboard/leaderboard" / name
        text = path.read_text()
        for old, new in replacements.items():
            assert old in text
            text = text.replace(old, new)
        path.with_stem(path.stem + suffix).write_text(text)
    return runner


def seen(run, attempt):
    return json.loads((run.folder(attempt) / "seen.json").read_text())


def adaptations(attempt):
    return {note.data["adaptation"] for note in notes(attempt, "adaptation")}


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    keys = {"entry": "leaderboard_evaluator_local.py", "flags": ["--providerSeed=7"], "env": {"DATAGEN": "1"}}
    return start(
        folder,
        env={"WANDB_API_KEY": SECRET, "THE_AGENTS_OWN": "1"},
        runner=fork(folder, LOCAL, "_local") | keys,
        routes=write_routes(folder, {"raises": ["Quiet"], "second": ["Quiet"]}),
        agents={"a": AGENT},
        recovery={"attempts": 1},
    )


def test_a_local_script_drives_and_an_agent_that_raises_is_not_called_again(local):
    assert endings(local) == [("raises", "agent_fault", "agent_error"), ("second", "scored", "completed")], local.output
    assert local.attempts[1].driver.verdict == "verified"
    assert seen(local, local.attempts[0])["events"] == [5]


def test_a_fork_stays_on_the_slots_port_and_begins_in_a_fresh_town(local):
    """The first route's car is left standing on the second's spawn point."""
    assert adaptations(local.attempts[1]) >= {"port", "fresh_town"}


def test_what_the_evaluator_hands_over_reaches_the_model_server(local):
    attempt = local.attempts[1]
    ticks = attempt.ended.ticks
    assert seen(local, attempt) == {
        "in_evaluator": False,
        "constructor": ["", 7],
        "plan": [["1", True]],
        "setup": ["label", "StandIn"],
        "town": "Practice",
        "events": [ticks],
        "status": f"after {ticks}",
    }


def test_the_variables_that_it_reads_are_stamped_and_no_secret_is_logged(local):
    stamps = notes(local.attempts[1], "fork")
    assert [note.data["variable"] for note in stamps[:-1]] == ["DATAGEN=1", "WANDB_API_KEY (its value is not logged)"]
    assert "(leaderboard_evaluator_local.py): it differs in" in stamps[-1].text
    assert notes(local.attempts[1], "override")[0].text == "The evaluator was given --providerSeed=7"
    assert SECRET not in local.log.read_text()


def test_what_cannot_be_sent_takes_the_agent_in_process_where_its_convention_holds(tmp_path):
    live = {"        self._agent.setup_sensors": "        agent.hero = self._hero\n        self._agent.setup_sensors"}
    run = start(
        tmp_path,
        runner=fork(tmp_path, {MANAGER: live, WRAPPER: ANY_SENSORS}),
        routes=write_routes(tmp_path, {"first": ["Quiet"]}),
        agents={"a": AGENT | {"convention": "garage-2"}},
    )
    assert endings(run) == [("first", "void", "reached"), ("first", "scored", "completed")], run.output
    assert "the attribute hero, a Vehicle" in run.attempts[0].cause
    (stamp,) = notes(run.attempts[1], "access")
    assert "the evaluator gives the agent the attribute hero" in stamp.text and "reached" not in stamp.text
    given = seen(run, run.attempts[1])
    assert (given["in_evaluator"], given["hero"]) == (True, "vehicle.lincoln.mkz_2020")
    assert given["constructor"][1].startswith("routes_routefirst_")


def test_an_argument_that_an_agent_in_process_has_no_place_for_is_left_out(tmp_path):
    run = start(
        tmp_path,
        runner=fork(tmp_path, {SCRIPT: {"self.route.route)": "self.route.route, self.client)"}}),
        routes=write_routes(tmp_path, {"first": ["Quiet"]}),
        agents={"a": {"file": OBLIGING, "in_process": True}},
    )
    assert endings(run) == [("first", "scored", "completed")], run.output


def test_the_length_of_a_tick_is_the_forks_own_and_is_stamped(tmp_path):
    run = start(
        tmp_path,
        runner=fork(tmp_path, {SCRIPT: {"seconds=0.05": "seconds=0.1"}, MANAGER: {"* 0.05": "* 0.1"}}),
        routes=write_routes(tmp_path, {"first": ["Quiet"]}),
        agents={"a": {"file": OBLIGING}},
    )
    assert endings(run) == [("first", "scored", "completed")], run.output
    assert run.attempts[0].driver.verdict == "verified"
    assert "A tick lasts 0.1 s of game time, and not the benchmark's 0.05 s" in stamps_of(run.attempts[0])


# A launcher sets an argument, the evaluator needs more of an agent, and its record holds more than loopd knows.
DEMANDING = {
    SCRIPT: {
        "        Watchdog().start()\n": "        assert args.laps == 2\n",
        ".set_synchronous_mode(True)": ".set_random_device_seed(2023)",
        "self.route.route)\n": (
            "self.route.route)\n"
            "            self.agent_instance.set_mood('calm')\n"
            "            self.agent_instance.warm_up()\n"
            "            assert (self.agent_instance.mood, self.agent_instance.folder) == ('calm', None)\n"
            "            assert not hasattr(self.agent_instance, 'optional')\n"
        ),
        "            traceback.print_exc()\n": "            raise\n",
        'args.agent_config += f"+{save_name}"': "args.agent_config = {'path': args.agent_config}",
    },
    "autoagents/autonomous_agent.py": {
        "def __call__": "def set_mood(self, mood):\n        self.mood = self._global_plan and mood\n    def __call__"
    },
    MANAGER: {"control = self._agent()": "control = self._agent(self._hero)"},
    WRAPPER: {"__call__(self)": "__call__(self, hero)", "self._agent()": "self._agent(hero)"},
    "utils/statistics_manager.py": {
        '"infractions": {}': '"infractions": {"min_speed_infractions": ["At 90% of the speed", {"share": 90}]}',
        '"global_record": {}': '"global_record": {"scores_mean": "later"}',
    },
}


@pytest.mark.long
def test_an_agent_with_no_base_class_drives_under_a_demanding_fork_whose_record_is_exported_whole(tmp_path):
    runner = fork(tmp_path, DEMANDING) | {"flags": ["--laps=2"]}
    (tmp_path / "plain.py").write_text(PLAIN)
    agents = {"a": {"file": tmp_path / "plain.py"}}
    run = start(tmp_path, runner=runner, routes=write_routes(tmp_path, {"1": ["Quiet"]}), agents=agents)
    assert endings(run) == [("1", "void", "reached"), ("1", "scored", "completed")], run.output
    assert any("chose its own seed" in text for text in stamps_of(run.attempts[1]))
    assert "empty_attribute" in adaptations(run.attempts[1])
    loopd("export", run.log, "--to", tmp_path / "export")
    (record,) = json.loads((tmp_path / "export/a/seed0/results.json").read_text())["_checkpoint"]["records"]
    assert record["infractions"] == {"min_speed_infractions": ["At 90% of the speed", {"share": 90}]}


@pytest.mark.long
def test_doctor_says_how_to_give_an_argument_that_only_a_launcher_sets_and_then_passes(tmp_path):
    runner = fork(tmp_path, DEMANDING)
    assert 'Add "--laps=VALUE" to runner.flags' in doctor(tmp_path, runner)
    assert doctor(tmp_path, runner | {"flags": ["--laps=2"]}).endswith("Ready to start.")


@pytest.mark.long
@pytest.mark.parametrize("clean_up", ["self.manager.stop_scenario()", "self._register_statistics(1, '', failure)"])
def test_an_error_that_the_evaluator_catches_is_not_hidden_by_its_clean_up(tmp_path, clean_up):
    changes = {
        SCRIPT: {
            "self.route = RouteScenario(config)": "self.client.start_recorder('drive.log')",
            "self.manager.stop_scenario()": clean_up,
        },
        MANAGER: {"        pass": "        self.scenario_tree.finish()"},
        "utils/statistics_manager.py": {
            "        record = {": "        self.scenario.get_criteria()\n        record = {"
        },
    }
    said = doctor(tmp_path, fork(tmp_path, changes), simulator={"faults": ["no-call=start_recorder"]})
    first = said.partition("AttributeError")[0]
    assert ": RuntimeError: " in first and "start_recorder" in first


def test_doctor_is_not_ready_if_the_evaluator_cannot_write_its_record(tmp_path):
    changes = {"utils/statistics_manager.py": {"record = {": "raise ValueError('no scorer')\n        record = {"}}
    assert "drove route '1', but left no record of it: ValueError: no scorer" in doctor(
        tmp_path, fork(tmp_path, changes)
    )


def test_work_dir_is_read_from_the_runners_env(tmp_path):
    runner = fork(tmp_path, {})
    shutil.move(runner["root"] / "leaderboard/data", tmp_path / "presets/leaderboard/data")
    config = write_config(tmp_path, runner=runner | {"env": {"WORK_DIR": tmp_path / "presets"}})
    assert Checkout.find(load_plan(config).config.runner).weather_home() == tmp_path / "presets"


def doctor(folder, runner, **tables):
    routes = write_routes(folder, {"1": ["Quiet"]})
    config = write_config(folder, runner=runner, routes=routes, agents={"a": AGENT}, **tables)
    done = loopd("doctor", config, cwd=folder)
    return " ".join((done.stdout + done.stderr).split())


def test_doctor_is_ready_only_if_a_route_can_be_driven(tmp_path):
    runner = fork(tmp_path, {})
    assert doctor(tmp_path, runner).endswith("Ready to start.")
    shutil.rmtree(runner["root"])
    said = doctor(tmp_path, fork(tmp_path, {MANAGER: {"tick_count = 0": "tick_count = self.older_field"}}))
    assert "PROBLEM: The evaluator could not drive route '1'" in said
    assert "has no attribute 'older_field'" in said


@pytest.mark.parametrize(
    ("changes", "keys", "words"),
    [
        ({MANAGER: {"def stop_scenario": "def halt"}}, {}, "ScenarioManager has no stop_scenario, which loopd must"),
        ({SCRIPT: {"type=float)": 'type=float)\n    parser.add_argument("--mode", required=True)'}}, {}, "--mode"),
        (
            {MANAGER: {"class Scen": 'import os\nint(os.getenv("DATAGEN"))\nclass Scen'}},
            {},
            "unset variable DATAGEN. Set it",
        ),
        ({}, {"flags": ["--misspelt=1"]}, "it has no flag --misspelt"),
        ({}, {"track": "MAP"}, "the checkout has no track 'MAP'. Use one of SENSORS"),
    ],
)
def test_preflight_names_what_a_fork_lacks_or_needs(tmp_path, changes, keys, words):
    run = start(tmp_path, runner=fork(tmp_path, changes) | keys, routes=write_routes(tmp_path, {"1": ["Quiet"]}))
    assert run.status == 2
    assert words in " ".join(run.output.split())


def test_flags_follow_the_evaluators_spelling():
    declared = ["-a", "--agent", "--routes", "--checkpoint", "--port", "--trafficManagerPort"]
    values = {"traffic_manager_port": 1, "debug_checkpoint": "live.txt", "port": None}
    assert command_line(declared, values, ["--own=2"]) == ["--own=2", "--trafficManagerPort=1"]
    assert command_line([*declared, "--use-existing-server"], {"use_existing_server": True}, []) == [
        "--use-existing-server"
    ]
    with pytest.raises(Unfit, match="loopd sets the flag --port"):
        command_line(declared, values, ["--port=2000"])


@pytest.mark.parametrize(
    ("name", "value", "is_shown"),
    [
        ("BENCHMARK", "longest6", True),
        ("LEAD_CLOSED_LOOP_CONFIG", "num_front_vehicles=3 spawn_dist=1.5", True),
        ("HF_TOKEN", "abc", False),
        ("CONFIG", "a=1 password=abc", False),
        ("TRACKER", "https://me:abc@localhost", False),
        ("GH", "ghp_16C7e42F292c6912E7710c838347Ae178B4a", False),
        ("ID", "123e4567-e89b-12d3-a456-426614174000", False),
    ],
)
def test_only_a_plain_setting_is_shown(name, value, is_shown):
    assert (value in shown(name, value)) == is_shown
