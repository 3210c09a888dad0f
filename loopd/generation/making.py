"""Runs the worker `routes`, with a practice simulator if the routes have scenarios that must be tried."""

import asyncio
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from loopd import bundled
from loopd.config.agent import Agent
from loopd.config.plan import Plan
from loopd.config.settings import Config
from loopd.config.simulator import SimulatorSettings
from loopd.contract.generation import PROGRESS, NewRoutes, RoutesJob, RoutesWanted
from loopd.contract.jobs import RouteJob, RouteSpec
from loopd.contract.results import ROUTE_FILE
from loopd.errors import Fault, InputError, Problem, Refusal, RefusedRun
from loopd.formats.scenario_needs import lacking
from loopd.generation.placement import placement_rules
from loopd.journal.events import Event, Note
from loopd.preflight.checks import launch_problems
from loopd.process.children import Supervisor, fill_values
from loopd.process.event_sink import EventSink
from loopd.process.orphan_reaper import orphan_reaper
from loopd.process.waiting import first
from loopd.slot.attempt import job_on
from loopd.slot.jobs import agent_job, make_job, read_result
from loopd.slot.runners.evaluator import EvaluatorRunner
from loopd.slot.simulator import Simulator
from loopd.slot.simulator.probe import Probe

_AGENT = "trial"


def make_routes(path: Path, config: Config, wanted: RoutesWanted, on_progress: Callable[[int, int], None]) -> NewRoutes:
    """`on_progress` is called with the number of routes made, and the number of sites that failed their trial drive."""

    def hear(event: Event) -> None:
        if isinstance(event, Note) and event.topic == PROGRESS:
            on_progress(event.data["made"], event.data["rejected"])

    with tempfile.TemporaryDirectory() as scratch, orphan_reaper(config.timeouts.kill) as reaper:
        plan = _practice_plan(path, config, wanted, Path(scratch))
        if problems := launch_problems(plan):
            raise RefusedRun(path, [Problem(text) for text in problems])
        supervisor = Supervisor(EventSink(hear, 0), reaper, Path(scratch), config.timeouts.kill)
        try:
            made = asyncio.run(_supervise(plan, wanted, supervisor))
        except Refusal as refusal:
            raise RefusedRun(path, refusal.problems) from refusal
        except Fault as fault:
            raise InputError(f"{path}: no routes were made: {fault}. Try loopd doctor.") from fault
    if made.error:
        raise InputError(made.error)
    return made


def _practice_plan(path: Path, config: Config, wanted: RoutesWanted, scratch: Path) -> Plan:
    """A plan with the user's runner, but with the practice simulator and the agent for trial drives."""
    (maps := scratch / "maps").mkdir()
    (maps / f"{wanted.town}.xodr").symlink_to(wanted.map_file)
    agent = Agent(file=bundled.PACKAGE / "worker" / "routes" / "sliding_agent.py", in_process=True, config="{folder}")
    simulator = SimulatorSettings(version=config.simulator.version, maps=maps, renders=False)
    changes = {"simulator": simulator, "agents": {_AGENT: agent}, "conditions": {}, "cluster": None}
    return Plan(path.absolute(), config.model_copy(update=changes), {})


async def _supervise(plan: Plan, wanted: RoutesWanted, supervisor: Supervisor) -> NewRoutes:
    rules, result = placement_rules(), supervisor.run_folder / "routes.json"
    weathers = [dict(zip(rules.weather_fields, row, strict=True)) for row in rules.weathers]
    job = make_job(RoutesJob, result=result, features=rules.features, weathers=weathers, **vars(wanted))
    simulator, settings, folder = Simulator(plan, supervisor, 0), plan.config.runner, supervisor.run_folder / _AGENT
    env, cwd = fill_values(settings.environment, folder=folder, town=wanted.town, route=0, seed=0), None
    absent = {}
    try:
        if settings.kind == "evaluator":
            runner = EvaluatorRunner(plan)
            trial = await _trial_job(runner, simulator, wanted.town, folder)
            absent = _beyond_the_catalogue(wanted, simulator.findings.blueprints)
            job = replace(job, trial=trial, placements={k: v for k, v in job.placements.items() if k not in absent})
            env, cwd = runner.checkout.environment | env, runner.checkout.root
        else:
            await Probe(supervisor, plan.config).ask_for_client()
        output = supervisor.new_output("child")
        child = await supervisor.start_worker("child", settings.python, "routes", job, output, env=env, cwd=cwd)

        async def ended() -> str:
            return f"the worker {await child.exited()}"

        how = await first(ended(), *([simulator.gone()] if job.trial else []))
        await child.end()
        made = read_result(NewRoutes, result) or NewRoutes(error=f"No routes were made: {how}. Try loopd doctor.")
        return replace(made, absent=made.absent | absent)
    finally:
        await supervisor.end_all(["child"])
        await simulator.close()


def _beyond_the_catalogue(wanted: RoutesWanted, blueprints: list[str]) -> dict[str, str]:
    catalogue, simulator = ([], "UE5") if wanted.both_engines else (blueprints, "this version of CARLA")
    needs = {kind: lacking(kind, catalogue) for kind in wanted.placements}
    return {kind: f"it needs a {thing}, which {simulator} lacks" for kind, thing in needs.items() if thing}


async def _trial_job(runner: EvaluatorRunner, simulator: Simulator, town: str, folder: Path) -> RouteJob:
    """Launch the simulator, and return the job with which the evaluator tries a route."""
    if runner.checkout.is_version_1:
        text = "Leaderboard 1.0 cannot read these routes. Use a config with Bench2Drive or Leaderboard 2.x."
        raise Refusal([Problem(text)])
    await simulator.prepare()
    await simulator.wake()
    return job_on(
        simulator,
        runner.plan.config,
        runner.rules,
        folder=folder,
        route=RouteSpec("0", town, [], [], []),
        routes_file=folder / ROUTE_FILE,
        seed=0,
        agent=agent_job(_AGENT, runner.agent(_AGENT)),
        checkout=runner.worker_settings,
    )
