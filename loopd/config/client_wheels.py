"""Advice on how to install a `carla` client, which depends on the host's glibc and on the Python version."""

import importlib.util
import platform
from functools import cache

OWN_VERSION = ".".join(platform.python_version_tuple()[:2])
_WHEELS = {"0.9.16": ((2, 31), ("3.10", "3.11", "3.12")), "0.9.15": ((2, 27), ("3.7", "3.8", "3.9", "3.10"))}
"""For each client version: the oldest glibc and the Python versions that it supports. All wheels are for x86-64."""


@cache
def has_own_client() -> bool:
    return importlib.util.find_spec("carla") is not None


def for_an_interpreter(python: str) -> str:
    """Advice for an interpreter of this version, such as 3.8.20, that has no client."""
    wheels = _for_this_host()
    if fitting := [client for client, pythons in wheels.items() if ".".join(python.split(".")[:2]) in pythons]:
        commands = " or ".join(f"`pip install carla=={client}`" for client in fitting)
        return f"Run {commands} in that environment, or name an interpreter that has your simulator's client."
    if not wheels:
        return f"{_host()} has no carla wheel. Name an interpreter in a container, or build the client from source."
    client, (*_, newest) = next(iter(wheels.items()))
    return (
        f"{_host()} has no carla wheel for Python {python}. Name another interpreter, such as one made by "
        f"`conda create -n carla python={newest} pip && conda run -n carla pip install numpy carla=={client}`."
    )


def for_loopd() -> str:
    """Advice for when loopd's own interpreter has no client."""
    if "0.9.16" not in _for_this_host():
        return (
            f"{_host()} has no carla wheel for Python 3.11 or newer. "
            "Use a host or a container with x86-64 and glibc 2.31 or newer."
        )
    if OWN_VERSION in _WHEELS["0.9.16"][1]:
        return "Run `pip install carla==0.9.16` in that environment."
    return "Install loopd under Python 3.11 or 3.12, where carla is installed with it."


def _for_this_host() -> dict[str, tuple[str, ...]]:
    library, version = platform.libc_ver()
    if (platform.machine(), library) != ("x86_64", "glibc"):
        return {}
    glibc = tuple(map(int, version.split(".")[:2]))
    return {client: pythons for client, (least, pythons) in _WHEELS.items() if glibc >= least}


def _host() -> str:
    return f"This host ({' '.join([platform.machine(), *platform.libc_ver()]).strip()})"
