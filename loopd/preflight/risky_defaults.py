"""Refuses a default setting that would run a different test from the one that the routes were written for."""

from loopd.config.runner import RunnerSettings
from loopd.formats.benchmarks import route_set_of
from loopd.formats.routes import Route


def unstated_choices(
    settings: RunnerSettings, rules: str, routes: list[Route], seeding: str | None = None, run_scenarios: bool = True
) -> list[str]:
    """`rules` and `seeding` are the values that the runner would apply.

    A key that the config sets explicitly is accepted, because the user chose its value.
    """
    stated, texts = settings.model_fields_set, []
    if (
        run_scenarios
        and "kind" not in stated
        and (staged := next((route for route in routes if route.scenarios), None))
    ):
        texts.append(
            f"runner.kind: route {staged.id!r} has scenarios, and the default runner, native, would run none of them. "
            'Set kind = "evaluator" with your checkout as root, or write kind = "native" to drive without them.'
        )
    known = route_set_of(routes)
    if known and "rules" not in stated and rules not in known.rules:
        fix = "Use that benchmark's checkout" if settings.kind == "evaluator" else f'Set rules = "{known.rules[0]}"'
        texts.append(
            f"runner.rules: these are routes of {known.title}, which is scored by {' or '.join(known.rules)}, and the "
            f'run would score them by {rules}. {fix}, or write rules = "{rules}" if that is intended.'
        )
    if known and known.seeding and "seeding" not in stated and seeding not in (None, known.seeding):
        texts.append(
            f"runner.seeding: these are routes of {known.title}, which has its own seed for each route. "
            f'Set seeding = "{known.seeding}", or write seeding = "{seeding}" if you want different seeds.'
        )
    return texts
