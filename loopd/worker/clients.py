"""Makes every `carla.Client` of this process behave alike, from CARLA 0.9.10 on, whether loopd or an evaluator made it.

Missing features are detected from the client's classes, and from the signatures in their docstrings. The version string
is not reliable, because many builds are named after a commit.
"""

from __future__ import annotations

import functools
import os
import sys
from typing import Any, Callable

import carla

OWN_THREADS, EVALUATOR_THREADS = 4, 24
"""The most threads that read a client's streams. CARLA's default is one for each of the host's cores.

A stream holds a thread for as long as its callback runs or waits, and the world's frames need a thread too. loopd's own
callbacks return at once. An evaluator's can all wait at the same time, for example for the interpreter's lock, which
`apply_batch_sync` holds during its tick. So its client gets more threads than the 16 sensors that a benchmark allows.
"""


def threads(most: int) -> int:
    return min(os.cpu_count() or most, most)


def prepare() -> None:
    """Call this once, before any client is made."""
    if not hasattr(carla.Actor, "set_target_velocity"):  # This method was added in 0.9.10.
        raise ImportError(
            f"the client at {carla.__file__} is older than CARLA 0.9.10, the oldest that loopd supports. "
            "Install a newer client"
        )
    if "reset_settings" not in carla.Client.load_world.__doc__:  # 0.9.10
        wrap(carla.Client, "load_world", _load_world)
        wrap(carla.Client, "reload_world", _reload_world)
    if "seconds=10" in carla.World.tick.__doc__:  # up to 0.9.11
        _tick_within_the_clients_timeout()
    # Up to 0.9.11, a client downloads no files, and a Traffic Manager ends only with its process.
    for owner, name in ((carla.Client, "set_files_base_folder"), (carla.TrafficManager, "shut_down")):
        if not hasattr(owner, name):
            setattr(owner, name, lambda *_: None)
    if not hasattr(carla, "libcarla"):  # In 0.9, `carla` is a package around `carla.libcarla`.
        carla.libcarla = sys.modules["carla.libcarla"] = carla
    wrap(carla.Client, "__init__", _with_few_threads)


def wrap(owner: object, name: str, wrapper: Callable[..., Any]) -> None:
    """Replace `owner.name` with `wrapper`, which gets the original as its first argument."""
    method = getattr(owner, name)
    setattr(owner, name, functools.wraps(method)(lambda *args, **kwargs: wrapper(method, *args, **kwargs)))


def _with_few_threads(create: Any, client: carla.Client, *args: Any, **kwargs: Any) -> None:
    if len(args) < 3:
        kwargs.setdefault("worker_threads", threads(EVALUATOR_THREADS))
    create(client, *args, **kwargs)


def _load_world(load: Any, client: carla.Client, map_name: str, reset_settings: bool = True) -> carla.World:
    return _reload_world(lambda _: load(client, map_name), client, reset_settings)


def _reload_world(load: Any, client: carla.Client, reset_settings: bool = True) -> carla.World:
    """Load the world with synchronous mode off.

    The server starts loading after its next frame, and this client sends no tick, so a synchronous world would never
    load.
    """
    old = client.get_world()
    settings, running_freely = old.get_settings(), old.get_settings()
    running_freely.synchronous_mode = False
    old.apply_settings(running_freely)
    world = load(client)
    if not reset_settings:
        world.apply_settings(settings)
    return world


def _tick_within_the_clients_timeout() -> None:
    """Old clients wait only 10 s for a tick, whatever their timeout. A camera's first frame can take longer."""
    timeouts = [10.0]

    def set_timeout(store: Any, client: carla.Client, seconds: float) -> None:
        store(client, seconds)
        timeouts[0] = seconds

    wrap(carla.Client, "set_timeout", set_timeout)
    for name in ("tick", "wait_for_tick"):
        wrap(carla.World, name, lambda wait, world, seconds=0: wait(world, seconds or timeouts[0]))
