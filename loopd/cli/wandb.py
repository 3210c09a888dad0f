from typing import Annotated

import typer

from loopd.cli._shared import DEFAULT_LOGS, LatestRun, Logs
from loopd.errors import InputError


def wandb(
    run: LatestRun = None,
    project: Annotated[str, typer.Option(envvar="WANDB_PROJECT", help="The W&B project.")] = "loopd",
    logs: Logs = DEFAULT_LOGS,
) -> None:
    """Send a run's results to Weights & Biases.

    It sends each result and estimated score as it comes, until the run ends.

    \b
    Example:
      loopd wandb run1 --project driving
    """
    from loopd.journal.reader import find_log
    from loopd.views.tracking import track

    log = find_log(run, logs)
    try:
        import wandb as library
    except ImportError as error:
        raise InputError(f"{error}. Install loopd with its extra: `pip install 'loopd[wandb]'`.") from error
    try:
        with library.init(project=project, name=log.stem, job_type="evaluation") as tracker:
            track(log, tracker)
    except library.Error as error:
        raise InputError(f"W&B failed, and the run is unharmed: {error}") from error
