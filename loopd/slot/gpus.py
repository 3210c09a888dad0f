"""Which GPU a slot's simulator and its model get.

The config's GPU numbers are those of `nvidia-smi`. If CUDA_VISIBLE_DEVICES is set, they are positions in that list.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import partial

from loopd.config.simulator import SimulatorSettings
from loopd.errors import Problem, Refusal
from loopd.journal.values import HOST_MEMORY
from loopd.process import nvidia
from loopd.process.nvidia import BY_BUS, ORDER, VISIBLE, Device
from loopd.process.side_tasks import DEADLINE, in_thread
from loopd.text import count


def model_variables(settings: SimulatorSettings, slot: int, environment: Mapping[str, str]) -> dict[str, str]:
    """What to add to the model's environment, so that CUDA gives it the slot's GPU."""
    host = nvidia.found
    if numbers := settings.model_gpus or _by_default(settings, environment):
        devices = [_for_slot("model_gpus", numbers, slot, environment)]
    else:
        visible = host.visible(environment)
        if not (devices := [device for device in visible if not device.fault]) or devices == visible:
            return {}
    names = ",".join(_for_cuda(device) for device in devices)
    return {VISIBLE: names} | ({ORDER: BY_BUS} if host.is_mixed else {})


def simulator_device(settings: SimulatorSettings, slot: int, environment: Mapping[str, str]) -> Device:
    """Where the slot's simulator is meant to render. A command with no `{gpu}` takes the host's first GPU."""
    if numbers := settings.gpus or (_by_default(settings, environment) if takes_gpu(settings) else []):
        return _for_slot("gpus", numbers, slot, environment)
    if takes_gpu(settings) and (offered := _offered(environment)):
        first = next((number for number, device in enumerate(offered) if not device.fault), 0)
        return _for_slot("gpus", [first], slot, environment)
    return nvidia.found.numbered(0)


def simulator_gpu(settings: SimulatorSettings, slot: int, environment: Mapping[str, str]) -> int:
    """The value of `{gpu}`. CARLA renders with Vulkan, which ignores CUDA_VISIBLE_DEVICES and sees every GPU."""
    device = simulator_device(settings, slot, environment)
    if device.index is None:
        text = f"{{gpu}} needs a number, but NVIDIA's driver gives none for {device.uuid} of {VISIBLE}"
        raise Refusal([Problem(f"{text}. Check it with `nvidia-smi -L`, or set the variable to numbers.")])
    if not (settings.adapters and takes_gpu(settings)):
        return device.index
    if device.index >= len(settings.adapters):
        text = f"simulator.adapters has no entry for GPU {device.index}. List one for each GPU of the host."
        raise Refusal([Problem(text)])
    return settings.adapters[device.index]


def memories_of(
    settings: SimulatorSettings, slot: int, environment: Mapping[str, str], landed: Collection[str] = ()
) -> list[str]:
    """Return the names of the memories that the slot uses. A model uses the first GPU that it can see.

    `landed` holds the GPUs on which this host's simulators were found. A command with no `{gpu}` will use them again.
    """
    devices = []
    with suppress(Refusal):  # The slot itself reports a wrong GPU number.
        devices += nvidia.found.visible({**environment, **model_variables(settings, slot, environment)})[:1]
        if landed and not takes_gpu(settings):
            devices += [gpu for gpu in nvidia.found.gpus if gpu.name in landed]
        elif settings.kind == "managed":
            devices.append(simulator_device(settings, slot, environment))
    return [*sorted({device.name for device in devices if device.handle is not None}), HOST_MEMORY]


def gpu_problems(settings: SimulatorSettings, environment: Mapping[str, str]) -> Iterator[Problem]:
    """Yield the GPU settings that a slot would refuse.

    If NVIDIA's driver lists no GPU, that is only a warning, because the GPUs may be from another vendor.
    """
    with suppress(Exception):  # `HostWatch` reports a driver that fails or hangs.
        in_thread(partial(nvidia.read_gpus, environment)).result(DEADLINE)
    for choose in (simulator_gpu, model_variables):
        try:
            choose(settings, 0, environment)
        except Refusal as refusal:
            yield from refusal.problems
    if not nvidia.found.gpus and (settings.gpus or settings.model_gpus):
        yield Problem("The config names GPUs, but NVIDIA's driver lists none. See `nvidia-smi -L`.", warning=True)


def command_problems(settings: SimulatorSettings) -> Iterator[str]:
    if settings.kind == "managed" and settings.gpus and not takes_gpu(settings):
        yield (
            f"simulator.gpus has no effect: simulator.command has no {{gpu}}, and CARLA ignores {VISIBLE}. "
            'Add "-graphicsadapter={gpu}" to the command.'
        )


def _offered(environment: Mapping[str, str]) -> list[Device]:
    return nvidia.found.visible(environment) if VISIBLE in environment else nvidia.found.gpus


def _by_default(settings: SimulatorSettings, environment: Mapping[str, str]) -> list[int]:
    """With `auto`, a slot's simulator and model share a GPU, and the slots are spread over all available GPUs."""
    if not settings.is_auto:
        return []
    offered = len(_offered(environment))
    return settings.gpus or settings.model_gpus or list(range(offered if offered > 1 else 0))


def takes_gpu(settings: SimulatorSettings) -> bool:
    values = (value for name, value in settings.env.items() if name != VISIBLE)
    return any("{gpu}" in word for word in (*settings.command, *values))


def _for_slot(key: str, numbers: list[int], slot: int, environment: Mapping[str, str]) -> Device:
    """Return the slot's GPU. The slots of a failed GPU are spread over the other listed GPUs; no other slot moves."""
    devices = [_on_the_host(key, number, environment) for number in numbers]
    turn, place = divmod(slot, len(devices))
    own, working = devices[place], [device for device in devices if not device.fault]
    if own.fault and working:
        return working[(turn + place) % len(working)]
    # Refuse only a GPU that the driver could never open. loopd waits for a GPU that was lost during the run. If the
    # driver can open no GPU at all, its report may be wrong, so nothing is refused.
    if own.fault and own.handle is None and not all(gpu.fault for gpu in nvidia.found.gpus):
        text = f"simulator.{key}: NVIDIA's driver cannot open {own.name}: {own.fault}."
        raise Refusal([Problem(f"{text} Choose another GPU from `nvidia-smi -L`, in that key or in {VISIBLE}.")])
    return own


def _on_the_host(key: str, number: int, environment: Mapping[str, str]) -> Device:
    host, offered = nvidia.found, _offered(environment)
    if VISIBLE in environment and number >= len(offered):
        text = (
            f"simulator.{key}: there is no GPU {number} within {VISIBLE}={environment[VISIBLE]}. "
            "GPU numbers are positions in that list, starting at 0. Use a lower number, or unset the variable."
        )
        raise Refusal([Problem(text)])
    device = offered[number] if VISIBLE in environment else host.numbered(number)
    if host.lacks(device):
        source, listed = VISIBLE if VISIBLE in environment else f"simulator.{key}", count(len(host.gpus), "GPU")
        raise Refusal([Problem(f"{source}: there is no {device.name} among the host's {listed}. See `nvidia-smi -L`.")])
    return device


def _for_cuda(device: Device) -> str:
    """Return the GPU's number if that is unambiguous, and otherwise its UUID.

    A number is preferred, because vLLM and many scripts cannot read a UUID. But CUDA may leave out a failed GPU, which
    shifts the numbers after it.
    """
    host = nvidia.found
    follows_a_gap = any(gpu.fault or gpu not in host.in_cuda for gpu in host.gpus[: device.index])
    is_uncertain = device.index is None or device.instance or follows_a_gap
    return device.uuid if is_uncertain and device.uuid else str(device.index)
