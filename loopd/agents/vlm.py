"""A vision-language model chooses the speed, and the route follower's pilot steers. It needs the extra `vlm`.

It is an example of a slow, real model, and no good driver. Its config is empty, or JSON with keys of `Options`.
"""

from __future__ import annotations

import json
import os
import re
import time
from typing import Any, NamedTuple, Sequence

import numpy as np

from loopd.agents.route_follower import CAMERA, GNSS, IMU, SPEEDOMETER, RouteFollower
from loopd.worker import report

QUESTION = "You are driving this car. Next, you must {}. Should you go, slow down or stop? Answer with one word."
SHARES = {"go": 1.0, "slow": 0.5, "stop": 0.0}  # of the top speed
MAX_NEW_TOKENS = 6
FRONT_CAMERA = {**CAMERA, "width": 512, "height": 512, "fov": 90}

FOLLOW = "follow the lane"
MANOEUVRES = {
    "LEFT": "turn left",
    "RIGHT": "turn right",
    "STRAIGHT": "cross the junction",
    "CHANGELANELEFT": "change to the left lane",
    "CHANGELANERIGHT": "change to the right lane",
}
NOTICE = 20.0  # metres before a manoeuvre that the model hears of it


def get_entry_point() -> str:
    return "VisionLanguageAgent"


class Options(NamedTuple):
    model: str = "HuggingFaceTB/SmolVLM-256M-Instruct"  # a name on the hub, or a folder
    every: int = 20  # ticks
    speed: float = 8.0  # m/s

    @classmethod
    def parse(cls, config: str) -> Options:
        example = json.dumps(cls()._asdict())
        text = config.strip()
        try:  # Bench2Drive appends "+name"
            options = cls(**json.JSONDecoder().raw_decode(text)[0]) if text.partition("+")[0] else cls()
        except (ValueError, TypeError) as error:
            raise ValueError(f"config is {text!r:.200}. Write JSON with any of these keys: {example}") from error
        if not isinstance(options.model, str) or not options.model:
            raise ValueError(f"config: model is {options.model!r}. Write a name on the hub, or a folder")
        if options.model.startswith(("/", ".", "~")) and not os.path.isdir(options.model):
            raise ValueError(f"config: model is {options.model!r}, which is not a folder. Write its absolute path")
        if type(options.every) is not int or options.every < 1:
            raise ValueError(f"config: every is {options.every!r}. Write a whole number of ticks, from 1")
        if type(options.speed) not in (int, float) or not 0 < options.speed < 100:
            raise ValueError(f"config: speed is {options.speed!r}. Write metres per second, above 0 and below 100")
        return options


class VisionLanguageAgent(RouteFollower):
    def __init__(self, *_: object) -> None:
        super().__init__()
        self._ticks = self._asked = self._unusable = 0
        self._speed = 0.0

    def setup(self, config: str) -> None:
        self._options = Options.parse(config)
        self._model = Model(self._options.model)

    def sensors(self) -> list[dict[str, Any]]:
        return [GNSS, IMU, SPEEDOMETER, FRONT_CAMERA]

    def set_global_plan(self, gps_plan: Sequence[Any], world_plan: Sequence[Any]) -> None:
        super().set_global_plan(gps_plan, world_plan)
        self._commands = Commands(world_plan)

    def target_speed(self, input_data: dict[str, Any], timestamp: float) -> float:
        command = self._commands.at(self.pilot.place)
        if self._ticks % self._options.every == 0:
            rgb = np.ascontiguousarray(input_data["camera"][1][..., 2::-1])
            self._speed = self._consult(rgb, command, timestamp)
        self._ticks += 1
        return self._speed

    def _consult(self, picture: Any, command: str, timestamp: float) -> float:
        """The speed that the model chooses. Without a choice the car stands: all progress is the model's."""
        began = time.perf_counter()
        answer = self._model.ask(picture, QUESTION.format(command))
        seconds = time.perf_counter() - began
        choice = choice_in(answer)
        speed = SHARES[choice] * self._options.speed if choice else 0.0
        self._asked += 1
        self._unusable += choice is None

        meaning = f"{speed:g} m/s" if choice else "unusable, so the car stands"
        text = f"{timestamp:.1f} s, {command}: {answer!r} → {meaning} ({self._unusable} of {self._asked} unusable)"
        report.note("answer", text, command=command, answer=answer, choice=choice, speed=speed, seconds=seconds)
        if choice is None and self._unusable == 1:
            text = f"The model answered {answer!r}, which is not one of {', '.join(SHARES)}."
            report.note("unusable", f"{text} The car stands after each such answer.", "warning")
        return speed

    def destroy(self) -> None:
        if self._unusable:
            text = f"Unusable answers on this route: {self._unusable} of {self._asked}."
            report.note("unusable", text, "warning", unusable=self._unusable, asked=self._asked)


def choice_in(answer: str) -> str | None:
    """The choice that an answer begins with, if it names no other: not "Do not stop", nor "Go slowly"."""
    words = re.findall(r"\w+", answer.lower())
    named = [choice for choice in SHARES if any(word.startswith(choice) for word in words)]
    return named[0] if named and named == words[:1] else None


class Commands:
    """What the plan asks for next. Places are as the pilot's: from the plan's first point."""

    WINDOW = 20  # points, so that a plan that crosses itself is taken in order

    def __init__(self, world_plan: Sequence[Any]) -> None:
        places = np.array([complex(transform.location.x, transform.location.y) for transform, _ in world_plan])
        self._places = places - places[0]
        self._metres = np.cumsum(np.abs(np.diff(places, prepend=places[0])))
        self._options: list[str] = [option.name for _, option in world_plan]
        self._index = 0

    def at(self, place: complex) -> str:
        self._index += int(np.abs(self._places[self._index : self._index + self.WINDOW] - place).argmin())
        end = int(np.searchsorted(self._metres, self._metres[self._index] + NOTICE))
        return next((MANOEUVRES[name] for name in self._options[self._index : end] if name in MANOEUVRES), FOLLOW)


class Model:
    """The weights and their processor. It remembers nothing of a question, so `keep` may name it."""

    def __init__(self, name: str) -> None:
        try:
            import torch
            import transformers
        except ModuleNotFoundError as error:
            raise RuntimeError(
                f"the agent's interpreter lacks {error.name}. Install loopd's extra `vlm`, "
                "or set the agent's python to one that has torch, transformers and pillow"
            ) from error

        # Most CPUs are slow at the half precision that checkpoints are stored in.
        device, dtype = ("cuda", "auto") if torch.cuda.is_available() else ("cpu", "float32")
        self._processor = transformers.AutoProcessor.from_pretrained(name, do_image_splitting=False)
        if hasattr(self._processor.image_processor, "max_image_size"):  # SmolVLM's, which would still enlarge for tiles
            self._processor.image_processor.do_resize = False
        self._network = transformers.AutoModelForImageTextToText.from_pretrained(name, dtype=dtype).to(device)
        report.note("weights", f"Loaded {name} on {device}, as {self._network.dtype}.", model=name, device=device)

    def ask(self, picture: Any, question: str) -> str:
        """The picture is RGB. Decoding is greedy, so the same question gets the same answer."""
        turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": question}]}
        prompt = self._processor.apply_chat_template([turn], add_generation_prompt=True)
        inputs = self._processor(text=prompt, images=[picture], return_tensors="pt")
        inputs = inputs.to(self._network.device, self._network.dtype)
        (tokens,) = self._network.generate(**inputs, max_new_tokens=MAX_NEW_TOKENS, do_sample=False)
        return str(self._processor.decode(tokens[inputs["input_ids"].shape[1] :], skip_special_tokens=True)).strip()
