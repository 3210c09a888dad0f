"""Which GPU a slot's simulator and its model get. The config's numbers count within CUDA_VISIBLE_DEVICES."""

from collections.abc import Iterator, Mapping

from loopd.config.simulator import Simulator
from loopd.errors import Problem, Refusal

VISIBLE = "CUDA_VISIBLE_DEVICES"


def model_gpu(settings: Simulator, slot: int, environment: Mapping[str, str]) -> str | None:
    """The value of CUDA_VISIBLE_DEVICES for the model; None to leave it as it is."""
    chosen = settings.model_gpus
    return _on_the_host("model_gpus", chosen[slot % len(chosen)], environment) if chosen else None


def simulator_gpu(settings: Simulator, slot: int, environment: Mapping[str, str]) -> int:
    """The value of `{gpu}`. CARLA renders with Vulkan, which ignores CUDA_VISIBLE_DEVICES and sees every GPU."""
    if not settings.gpus and not (_takes_gpu(settings) and _visible(environment)):
        return 0
    device = _on_the_host("gpus", settings.gpus[slot % len(settings.gpus)] if settings.gpus else 0, environment)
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


def command_problems(settings: Simulator) -> Iterator[str]:
    if settings.kind == "managed" and settings.gpus and not _takes_gpu(settings):
        yield (
            f"simulator.gpus has no effect: simulator.command has no {{gpu}}, and CARLA ignores {VISIBLE}. "
            'Add "-graphicsadapter={gpu}" to the command.'
        )


def _takes_gpu(settings: Simulator) -> bool:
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
