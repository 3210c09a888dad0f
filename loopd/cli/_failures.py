"""`start --failed-in`: the routes on which earlier runs did not succeed."""

from pathlib import Path

from loopd.cli._shared import say
from loopd.config.options import RunOptions
from loopd.config.plan import Plan, load_plan
from loopd.daemon.opening.run_settings import stored_options
from loopd.errors import InputError
from loopd.journal.values import PlannedRoute
from loopd.results.sources import load_sides
from loopd.results.sources.result_set import ResultSet
from loopd.text import count, some


def only_failures(sources: list[str], config: Path | None, options: RunOptions, logs: Path) -> tuple[Path, RunOptions]:
    """Without a config, the first run's config is used, with that run's --set and --route."""
    sides = [load_sides([source], logs)[0] for source in sources]
    if config is None:
        first = next(iter(sides[0].values()))
        if not (first.run and first.run.config_path and first.run_folder):
            raise InputError(f"--failed-in: {sources[0]} names no config. Give one: loopd start CONFIG --failed-in …")
        config, earlier = Path(first.run.config_path), stored_options(first.run_folder)
        options = RunOptions(settings=earlier.settings, routes=earlier.routes).then(options)
    plan = load_plan(config, None, options)
    failed: set[str] = set()
    for source, side in zip(sources, sides, strict=True):
        namesakes = [results for name, results in side.items() if name in plan.config.agents]
        failed.update(route for results in namesakes or side.values() for route in _failures(results, plan, source))
    if not failed:
        raise InputError(f"--failed-in: no route failed in {some(sources)}, so there is nothing to drive.")
    routes = [route for route in plan.routes if route in failed]
    chooser = "--route" if options.routes else "the config"
    if not routes:
        raise InputError(f"--failed-in: {chooser} chooses none of the routes that failed ({some(sorted(failed))}).")
    left_out = (
        f" Left out, as {chooser} does not choose them: {some(sorted(rest))}." if (rest := failed - {*routes}) else ""
    )
    say(f"{count(len(routes), 'route')} failed in {some(sources)}: {some(routes)}.{left_out}")
    return config, options.model_copy(update={"routes": routes, "failed_in": sources})


def _failures(results: ResultSet, plan: Plan, source: str) -> set[str]:
    """The routes with a drive that did not succeed, or with a task that was set aside."""
    failed = {key.route for key, result in results.counted.items() if not results.succeeded(result)}
    failed |= {key.route for key, why in results.lacking.items() if why.state == "set_aside"}
    for route in failed & plan.routes.keys() & results.routes.keys():
        if not results.routes[route].is_like(PlannedRoute.of(plan.routes[route])):
            raise InputError(
                f"--failed-in: route {route} of {source} differs from that route in {plan.path}. Use that run's routes."
            )
    return failed
