"""How a run's slots are numbered. A host is either the daemon's own machine or one Slurm job."""

from loopd.config.settings import Config
from loopd.config.simulator import MAX_SLOTS


def _per_host(config: Config) -> int:
    if not config.cluster:
        return config.simulator.most_slots
    return MAX_SLOTS // config.cluster.jobs if config.simulator.is_auto else config.simulator.slot_count


def host_of(config: Config, slot: int) -> int:
    return slot // _per_host(config)


def on_the_host_of(config: Config, slot: int) -> range:
    first = host_of(config, slot) * _per_host(config)
    return range(first, first + _per_host(config))


def in_opening_order(config: Config) -> list[int]:
    """With `auto`, each host gets its first slot before any gets a second."""
    hosts = config.cluster.jobs if config.cluster else 1
    numbers = range(hosts * _per_host(config) if config.simulator.is_auto else config.simulator.most_slots)
    return sorted(numbers, key=lambda slot: slot % _per_host(config)) if config.simulator.is_auto else list(numbers)
