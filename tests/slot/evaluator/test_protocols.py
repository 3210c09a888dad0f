"""What a launch script would give the evaluator and the agent: a seed for each route, and values of the attempt."""

import json
import shutil
from dataclasses import replace

import pytest

from loopd.config.fingerprint import SEEDING, differences
from loopd.config.plan import load_plan
from loopd.contract.placeholders import fill_text
from loopd.errors import InputError
from loopd.formats.benchmarks import route_sets
from loopd.formats.evaluators import load_release
from loopd.formats.routes import read_routes
from loopd.formats.seeding import evaluator_seed
from loopd.journal import upgrade
from loopd.journal.facts import Depth
from loopd.journal.state import RunState
from loopd.journal.values import PlannedRoute
from loopd.preflight.risky_defaults import unstated_choices
from loopd.results.sources.runs import sets_of_state
from loopd.slot.runners import runner_for
from tests.slot.evaluator.test_forks import SCRIPT, fork
from tests.support import loopd
from tests.support.evaluators import OBLIGING, copy_of_small, write_routes
from tests.support.runs import stamps_of, start, write_config

COLLECTOR = OBLIGING.with_name("collector.py")
TELLING = {
    SCRIPT: {
        '"--debug"):': '"--debug", "--providerSeed"):',
        '"--host"):': '"--host", "--record"):',
        "            self.manager.load_scenario(": (
            '            name = f"{args.traffic_manager_seed}-{args.providerSeed}.log"\n'
            "            self.client.start_recorder(os.path.join(args.record, name))\n"
            "            self.client.stop_recorder()\n"
            "            self.manager.load_scenario("
        ),
    }
}
CONFIG = '{"out": {"file": "{folder}/seen.json"}, "prompt": "{{route}} ${seed} {task}"}'


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("protocols")
    keys = {"seeding": "fail2drive", "flags": ["--record={folder}", "--providerSeed={route}"]}
    warm = {"file": COLLECTOR, "config": CONFIG, "keep": ["load"], "check_ticks": 5}
    inside = {"file": COLLECTOR, "config": CONFIG.replace("{task}", "{route}"), "in_process": True}
    return start(
        folder,
        runner=fork(folder, TELLING) | keys,
        routes=write_routes(folder, {"1075": ["Quiet"], "3": ["Quiet"]}) | {"seeds": [2]},
        agents={"warm": warm, "inside": inside},
    )


def test_each_attempt_has_its_routes_seed_and_its_own_recorder_file(run):
    assert [attempt.outcome for attempt in run.attempts] == ["scored"] * 4, run.output
    for attempt in run.attempts:
        expected = {"1075": "20075-1075.log", "3": "20003-3.log"}[attempt.task.route]
        assert [path.name for path in run.folder(attempt).glob("*.log")] == [expected]


def test_placeholders_change_neither_the_stamps_nor_what_is_kept(run):
    given = {stamp for attempt in run.attempts for stamp in stamps_of(attempt) if "was given" in stamp}
    assert given == {"The evaluator was given --record={folder} --providerSeed={route}"}
    for attempt in run.attempts:
        last = "{task}" if attempt.task.agent == "warm" else attempt.task.route
        assert json.loads((run.folder(attempt) / "seen.json").read_text())["prompt"] == f"{{route}} ${{seed}} {last}"
    assert sum(path.read_text().count("LOADED") for path in run.log.with_suffix("").glob("slot0/model*.out")) == 1


def test_a_value_is_never_read_as_a_placeholder():
    assert fill_text("{folder}/{route}", {"folder": "/{route}", "route": 5}) == "/{route}/5"


def test_a_value_is_escaped_only_in_json():
    values = {"route": 'a"b\\c', "seed": 3}
    assert json.loads(fill_text('{"r": "{route}", "s": {seed}}', values)) == {"r": values["route"], "s": 3}
    assert fill_text('say "{route}"', values) == 'say "a"b\\c"'


def test_a_misspelt_placeholder_in_a_flag_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"runner.flags.0: .*Write \{folder\}"):
        load_plan(write_config(tmp_path, runner=copy_of_small(tmp_path) | {"flags": ["--record={foldr}"]}))


@pytest.mark.parametrize(("route_id", "seed", "said"), [("left", 1, "is not a number"), ("5", 10**6, "smaller seed")])
def test_a_seed_that_the_formula_cannot_make_is_refused(tmp_path, route_id, seed, said):
    (route,) = read_routes(write_routes(tmp_path, {route_id: []})["file"])
    assert evaluator_seed("plain", route, seed) == seed
    with pytest.raises(InputError, match=said):
        evaluator_seed("fail2drive", route, seed)


def as_fail2drive(folder, changed=None, **keys):
    """A runner on a checkout with the digests of Fail2Drive's."""
    runner = runner_for(load_plan(write_config(folder, runner=copy_of_small(folder) | keys)))
    vars(runner.checkout)["digests"] = load_release("fail2drive").files | (changed or {})
    return runner


@pytest.mark.parametrize(
    ("changed", "keys", "seeding"),
    [
        ({}, {}, "fail2drive"),
        ({"srunner/scenarios/actor_flow.py": "edited"}, {}, "fail2drive"),
        ({f"leaderboard/{SCRIPT}": "another project's"}, {}, "plain"),
        ({}, {"seeding": "plain"}, "plain"),
    ],
)
def test_fail2drives_own_scripts_get_its_seeds_by_default(tmp_path, changed, keys, seeding):
    assert as_fail2drive(tmp_path, changed, **keys).checkout.seeding == seeding


def fail2drives_route():
    known = next(known for known in route_sets() if known.title == "Fail2Drive").routes["1075"]
    return PlannedRoute.model_construct(id="1075", town=known.town, length=known.length, scenarios=[known.scenario])


@pytest.mark.parametrize(("keys", "is_refused"), [({}, True), ({"seeding": "plain"}, False)])
def test_its_routes_get_other_seeds_only_if_that_is_written_out(tmp_path, keys, is_refused):
    settings = as_fail2drive(tmp_path, **keys).settings
    assert bool(unstated_choices(settings, "leaderboard-2.0", [fail2drives_route()], "plain")) == is_refused


def header_of_the_second_release(run, plan):
    """With the fingerprint that that release stored for this plan."""
    stored = {key: value for key, value in runner_for(plan).fingerprint().items() if key not in plan.settings()}
    stored = {key: value for key, value in stored.items() if key != SEEDING} | upgrade._settings(
        plan, plan.config.mask()
    )
    return run.state.header.model_copy(update={"fingerprint": stored, "config": plan.config.for_the_log()})


def test_a_stored_run_resumes_only_with_the_seeds_that_it_began_with(run, tmp_path):
    table = copy_of_small(tmp_path)
    header = header_of_the_second_release(run, load_plan(write_config(tmp_path, runner=table)))

    def found(**keys):
        runner = runner_for(load_plan(write_config(tmp_path, runner=table | keys)))
        return differences(*upgrade.comparable(header, runner.plan, runner.fingerprint()))

    assert found() == found(seeding="plain") == []
    assert found(seeding="fail2drive") == ['runner.seeding was "plain", and is now "fail2drive"']


def test_the_ledger_tells_the_two_seedings_apart(run, tmp_path):
    shutil.copytree(run.log.parent, tmp_path / "logs", ignore=shutil.ignore_patterns("*.sock"))
    (plain := tmp_path / "logs" / run.log.name).write_text(run.log.read_text().replace("fail2drive", "plain"))
    ledger = json.loads(loopd("compare", f"{run.log}:warm", f"{plain}:warm", "--json").stdout)["ledger"]
    assert [entry["item"] for entry in ledger if entry["state"] == "not aligned"] == ["Seeds"]


def test_a_run_of_fail2drive_with_other_seeds_says_so(run):
    def remarks(header):
        state = RunState(header.model_copy(update={"routes": [fail2drives_route()]}), Depth.BRIEF)
        return " ".join(sets_of_state(state, run.log)[0].history)

    assert remarks(run.state.header) == ""
    assert "not driven with Fail2Drive's seed" in remarks(run.state.header.model_copy(update={"fingerprint": {}}))


def test_a_stored_run_resumes_although_its_profile_has_gained_variables(run, tmp_path):
    agent = {"profile": "automot", "checkout": "AutoMoT", "checkpoint": "weights"}
    plan = load_plan(write_config(tmp_path, agents={"a": agent}))
    then = plan.config.agents["a"].model_copy(update={"env": dict(list(plan.config.agents["a"].env.items())[:3])})
    earlier = replace(plan, config=plan.config.model_copy(update={"agents": {"a": then}}))
    header = header_of_the_second_release(run, earlier)
    assert differences(*upgrade.comparable(header, plan, runner_for(plan).fingerprint())) == []
    plan = load_plan(write_config(tmp_path, agents={"a": agent | {"env": {"TORCH_COMPILE_DISABLE": "0"}}}))
    assert differences(*upgrade.comparable(header, plan, runner_for(plan).fingerprint())) == ["agents.a.env changed"]
