import functools
from pathlib import Path
from typing import Annotated

import typer

from loopd.cli._shared import DEFAULT_LOGS, Logs, say
from loopd.errors import InputError


def serve(
    config: Annotated[
        Path, typer.Argument(metavar="CONFIG", help="A TOML config with the agent's paths on this host.")
    ],
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Which agent, if the config has several.")] = None,
    run: Annotated[
        str | None, typer.Option(metavar="NAME", help="A run on this host. Default: the live run of CONFIG.")
    ] = None,
    connect: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Connect over TCP, to the run's serve.listen.")
    ] = None,
    token_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="With --connect: the file with the run's token. Default: $LOOPD_TOKEN."),
    ] = None,
    logs: Logs = DEFAULT_LOGS,
) -> None:
    """Run an agent's model yourself, as on another host.

    The agent needs by_hand = true. Start one for each slot, before or after the run. It exits when the run has
    finished.

    \b
    Examples:
      loopd serve loopd.toml
      loopd serve model.toml --connect 10.0.0.5:7420
    """
    import asyncio

    from loopd.config.load import load_config
    from loopd.remote.serve import service, serving

    if (connect and run) or (token_file and not connect):
        raise InputError("Use --run for a run on this host, or --connect and --token-file for one over TCP.")
    settings = load_config(config)
    name = agent or service.only_agent(config, settings)
    served = service.runnable_agent(config, settings, name)
    if connect:
        find = service.over_tcp(connect, token_file)
    else:
        find = functools.partial(service.on_this_host, config, name, run, logs)
    folder = service.new_folder(logs)
    say(f"Serving {name}, from {served.file}. Waiting for {connect or run or f'a run of {config}'}.")
    finished = asyncio.run(serving.serve(serving.Service(name, served, settings.timeouts, folder, find, say)))
    raise typer.Exit(0 if finished else 1)
