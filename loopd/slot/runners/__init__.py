"""The runners. Each is a module named after its `kind`, with a subclass of `base.Runner` as `RUNNER`."""

import importlib

from loopd.config.plan import Plan
from loopd.slot.runners.base import Runner


def runner_for(plan: Plan) -> Runner:
    runner: Runner = importlib.import_module(f"{__name__}.{plan.config.runner.kind}").RUNNER(plan)
    return runner
