"""Which GPU a slot's simulator and its model get. The config's numbers count within CUDA_VISIBLE_DEVICES."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from loopd.config.simulator import SimulatorSettings
from loopd.errors import Problem, Refusal
from loopd.journal.values import HOST_MEMORY
from loopd.process import nvidia
from loopd.process.side_tasks import DEADLINE, in_thread
from loopd.text import count

VISIBLE = "CUDA_VISIBLE_DEVICES"


def model_gpu(settings: SimulatorSettings, slot: int, environment: Mapping[str, str]) -> str | None:
    """The value of CUDA_VISIBLE_DEVICES for the model; None to leave it as it is."""
    chosen = settings.model_gpus or _by_default(settings, environment)
    return _on_the_host("model_gpus", chosen[slot % len(chosen)], environment) if chosen else None


def simulator_gpu(settings: SimulatorSettings, slot: int, environment: Mapping[str, str]) -> int:
    """The value of `{gpu}`. CARLA renders with Vulkan, which ignores CUDA_VISIBLE_DEVICES and sees every GPU."""
    if (device := _simulator_device(settings, slot, environment)) is None:
        return 0
    if not device.isdecimal():
        text = f"{VISIBLE} names the GPU {device}, and {{gpu}} needs a number. Set it to numbers from `nvidia-smi -L`."
        raise Refusal([Problem(text)])
    if not settings.adapters:
        return int(device)
    if int(device) >= len(settings.adapters):
        raise Refusal(
            [Problem(f"simulator.adapters has no entry for GPU {device}. List one for each GPU of the host.")]
        )
    return settings.adapters[int(device)]


def memories_of(settings: SimulatorSettings, slot: int, environment: Mapping[str, str]) -> list[str]:
    """The names of the memories that the slot uses. A model that is given no GPU takes the first that it sees."""
    indices = set()
    with suppress(Refusal):  # The slot reports a wrong number.
        indices.update(nvidia.gpu_indices(model_gpu(settings, slot, environment) or environment.get(VISIBLE))[:1])
        if settings.kind == "managed":
            indices.update(nvidia.gpu_indices(_simulator_device(settings, slot, environment) or "0"))
    return [*map(nvidia.gpu_name, sorted(indices)), HOST_MEMORY]


def absent_gpus(settings: SimulatorSettings, environment: Mapping[str, str]) -> Iterator[Problem]:
    """Without NVIDIA's driver it is only a warning, as the GPUs may be of another make."""
    try:
        in_thread(nvidia.find_gpus).result(DEADLINE)
    except (nvidia.GpuError, TimeoutError) as error:
        yield Problem(f"The GPUs cannot be read: {str(error) or 'the driver hangs'}. Check `nvidia-smi`.", warning=True)
        return
    for key in ("gpus", "model_gpus"):
        try:
            devices = [_on_the_host(key, number, environment) for number in dict.fromkeys(getattr(settings, key))]
            absent = [device for device in devices if not device.startswith("MIG-") and not nvidia.gpu_indices(device)]
        except Refusal as refusal:
            yield from refusal.problems
        else:
            if absent:
                found = f"NVIDIA's driver lists {count(nvidia.gpu_count(), 'GPU')}"
                text = f"simulator.{key}: there is no GPU {', '.join(absent)}, as {found}. See `nvidia-smi -L`."
                yield Problem(text, warning=not nvidia.gpu_count())


def command_problems(settings: SimulatorSettings) -> Iterator[str]:
    if settings.kind == "managed" and settings.gpus and not _takes_gpu(settings):
        yield (
            f"simulator.gpus has no effect: simulator.command has no {{gpu}}, and CARLA ignores {VISIBLE}. "
            'Add "-graphicsadapter={gpu}" to the command.'
        )


def _by_default(settings: SimulatorSettings, environment: Mapping[str, str]) -> list[int]:
    """With `auto`, a slot's simulator and model share a GPU, and the slots use all that there are."""
    if not settings.is_auto:
        return []
    offered = len(_visible(environment)) if VISIBLE in environment else nvidia.gpu_count()
    return settings.gpus or settings.model_gpus or list(range(offered if offered > 1 else 0))


def _simulator_device(settings: SimulatorSettings, slot: int, environment: Mapping[str, str]) -> str | None:
    chosen = settings.gpus
    if not chosen and _takes_gpu(settings):
        chosen = _by_default(settings, environment) or ([0] if _visible(environment) else [])
    return _on_the_host("gpus", chosen[slot % len(chosen)], environment) if chosen else None


def _takes_gpu(settings: SimulatorSettings) -> bool:
    values = (value for name, value in settings.env.items() if name != VISIBLE)
    return any("{gpu}" in word for word in (*settings.command, *values))


def _visible(environment: Mapping[str, str]) -> list[str]:
    devices = (device.strip() for device in environment.get(VISIBLE, "").split(","))
    return [device for device in devices if device not in ("", "-1", "NoDevFiles")]


def _on_the_host(key: str, number: int, environment: Mapping[str, str]) -> str:
    if VISIBLE not in environment:
        return str(number)
    devices = _visible(environment)
    if number >= len(devices):
        text = (
            f"simulator.{key}: there is no GPU {number} within {VISIBLE}={environment[VISIBLE]}. "
            "The numbers count that list from 0. Lower them, or unset the variable."
        )
        raise Refusal([Problem(text)])
    return devices[number]
