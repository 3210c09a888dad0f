"""Any vision-language model drives: it answers with waypoints, or only chooses the speed along the route.

Its config is empty, or JSON with keys of `Options`. docs/reference/vlm.md explains them.
"""

from __future__ import annotations

import json
import os
import re
import time
from collections import deque
from pathlib import Path
from typing import Any, NamedTuple

import carla

from loopd.agents import note
from loopd.agents.trajectory import Scene, TrajectoryAgent, checked_waypoints
from loopd.agents.vlm_models import Endpoint, Model
from loopd.contract.lines import STEP
from loopd.worker import report

SHARES = {"go": 1.0, "slow": 0.5, "stop": 0.0}  # of the top speed
TOKENS = {"decision": 6, "waypoints": 200}
PLACEHOLDERS = ("command", "speed", "target", "waypoints", "waypoint_seconds")
MOST_PROMPT_BYTES = 2**20

_ENDPOINT = re.compile(r"(?:(?P<name>.*?)@)??(?P<url>https?://.+)")
_NUMBER = r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*"
_PLACE = re.compile(rf"[(\[]{_NUMBER},{_NUMBER}[)\]]")


def get_entry_point() -> str:
    return "VisionLanguageAgent"


class Options(NamedTuple):
    model: str = "HuggingFaceTB/SmolVLM-256M-Instruct"  # a name on the hub, a folder, or NAME@URL
    answer: str = "decision"  # or "waypoints"
    prompt: str = ""  # a file
    every: int = 20  # ticks
    earlier_frames: int = 0
    speed: float = 8.0  # m/s, for the decision "go"
    waypoints: int = 6
    waypoint_seconds: float = 0.5
    tokens: int = 0  # the longest answer. 0: the default for this kind of answer

    @classmethod
    def parse(cls, config: str) -> Options:
        text, keys = config.strip(), ", ".join(map(json.dumps, cls._fields))
        try:  # Bench2Drive appends "+name"
            stated = {**json.JSONDecoder().raw_decode(text)[0]} if text.partition("+")[0] else {}
        except (ValueError, TypeError):
            raise ValueError(f"config is {text!r:.200}. Write JSON with any of these keys: {keys}") from None
        for key in stated.keys() - set(cls._fields):
            raise ValueError(f"config has the unknown key {key!r:.80}. Use any of these keys: {keys}")
        options = cls(**stated)
        for key, fix in options._mistakes().items():
            raise ValueError(f"config: {key} is {getattr(options, key)!r:.200}{fix}")
        return options

    def _mistakes(self) -> dict[str, str]:
        found = {}
        if not isinstance(self.model, str) or not self.model:
            found["model"] = ". Write a name on the hub, a folder, or NAME@http://HOST:PORT/v1"
        elif re.search(r":\d+(/|$)", self.model) and not _ENDPOINT.fullmatch(self.model):
            found["model"] = ". Write a server's address with its scheme, as in NAME@http://HOST:PORT/v1"
        elif self.model.startswith(("/", ".", "~")) and not (os.path.isdir(self.model) or "://" in self.model):
            found["model"] = ", which is not a folder. Write its absolute path"
        if self.answer not in list(TOKENS):
            found["answer"] = '. Write "decision" or "waypoints"'
        if not isinstance(self.prompt, str) or (self.prompt and not os.path.isfile(self.prompt)):
            found["prompt"] = ", which is not a file. Put the prompt in a text file, and write its absolute path"
        for key, least, most in (
            ("every", 1, 10**6),
            ("earlier_frames", 0, 100),
            ("waypoints", 1, 100),
            ("tokens", 0, 10**6),
        ):
            if type(getattr(self, key)) is not int or not least <= getattr(self, key) <= most:
                found[key] = f". Write a whole number from {least} to {most:,}"
        for key, unit in (("speed", "metres per second"), ("waypoint_seconds", "seconds")):
            if type(getattr(self, key)) not in (int, float) or not 0 < getattr(self, key) < 100:
                found[key] = f". Write {unit}, above 0 and below 100"
        if (
            not found
            and self.answer == "waypoints"
            and self.every * STEP > self.waypoints * self.waypoint_seconds + 1e-6
        ):
            found["every"] = ", which is later than the last waypoint. Ask more often, or for more waypoints"
        return found

    def read_prompt(self) -> str:
        path = Path(self.prompt or Path(__file__).with_name("prompts") / f"{self.answer}.txt")
        try:
            prompt = path.read_text(encoding="utf-8-sig").strip() if path.stat().st_size <= MOST_PROMPT_BYTES else ""
        except UnicodeDecodeError as error:
            raise ValueError(f"the prompt {path} is not UTF-8. Save it as UTF-8") from error
        if not prompt:
            raise ValueError(f"the prompt {path} is empty, or over 1 MiB. Is it the right file?")
        for name in set(re.findall(r"\{([a-z_]+(?::\S{1,6})?)\}", prompt)).difference(PLACEHOLDERS):
            report.note(
                "prompt", f"The prompt's {{{name}}} stays as it is. Placeholders: {', '.join(PLACEHOLDERS)}", "warning"
            )
        return prompt


class VisionLanguageAgent(TrajectoryAgent):
    _model: Model | Endpoint | None = None
    _asked = _unusable = 0
    _speed = 0.0

    def setup(self, config: str) -> None:
        self._options = options = Options.parse(config)
        self.rate, self.waypoint_seconds = 1 / (options.every * STEP), options.waypoint_seconds
        self._prompt = options.read_prompt()
        self._pictures: deque[Any] = deque(maxlen=options.earlier_frames + 1)
        served = _ENDPOINT.fullmatch(options.model)
        self._model = Endpoint(served["name"] or "", served["url"]) if served else Model(options.model)

    def plan(self, scene: Scene) -> Any:
        """After an unusable answer the car stands, so that all progress is the model's."""
        assert self._model
        options, began = self._options, time.perf_counter()
        self._pictures.append(scene.pictures["front"])
        tokens = options.tokens or TOKENS[options.answer]
        answer = self._model.ask(list(self._pictures), self._question(scene), tokens)
        facts: dict[str, Any] = {"command": scene.command, "answer": answer, "seconds": time.perf_counter() - began}
        waypoints = None
        if options.answer == "waypoints":
            waypoints = facts["waypoints"] = waypoints_in(answer, options.waypoints, options.waypoint_seconds)
            wanted = f"{options.waypoints} places that a car can reach"
            meaning = waypoints and f"{len(waypoints)} waypoints"
        else:
            choice, wanted = choice_in(answer), f"one of {', '.join(SHARES)}"
            self._speed = SHARES[choice] * options.speed if choice else 0.0
            facts.update(choice=choice, speed=self._speed)
            meaning = choice and f"{self._speed:g} m/s"
        self._tell(scene, meaning or None, wanted, facts)
        return waypoints

    def _control(self) -> carla.VehicleControl:
        return super()._control() if self._options.answer == "waypoints" else self._pilot.control(self._speed)

    def _question(self, scene: Scene) -> str:
        values = self._options._asdict()
        values.update(
            command=scene.command, speed=f"{scene.speed:.1f}", target="({:.1f}, {:.1f})".format(*scene.target)
        )
        return re.sub(rf"\{{({'|'.join(PLACEHOLDERS)})\}}", lambda found: str(values[found[1]]), self._prompt)

    def _tell(self, scene: Scene, meaning: str | None, wanted: str, facts: dict[str, Any]) -> None:
        self._asked += 1
        self._unusable += meaning is None
        told = f"{scene.command}: {facts['answer']!r} → {meaning or 'unusable, so the car stands'}"
        told += f" ({self._unusable} of {self._asked} unusable)"
        note(told)
        report.note("answer", f"{scene.time:.1f} s, {told}", **facts)
        if meaning is None and self._unusable == 1:
            text = f"The model answered {facts['answer']!r:.200}, which is not {wanted}."
            report.note("unusable", f"{text} The car stands after each such answer.", "warning")

    def destroy(self) -> None:
        if self._unusable:
            text = f"Unusable answers on this route: {self._unusable} of {self._asked}."
            report.note("unusable", text, "warning", unusable=self._unusable, asked=self._asked)
        if isinstance(self._model, Endpoint) and self._asked:
            self._model.check_identity()


def _conclusion(answer: str) -> str:
    """The text after any reasoning. It is empty if the answer was cut off during the reasoning."""
    last = re.split(r"</think>|\banswer\W*?:", answer, flags=re.IGNORECASE)[-1]
    return "" if answer.count("<think>") > answer.count("</think>") else last


def choice_in(answer: str) -> str | None:
    """The choice that an answer begins with, if it names no other: not "Do not stop", nor "Go slowly"."""
    words = re.findall(r"\w+", _conclusion(answer).lower())
    named = [choice for choice in SHARES if any(word.startswith(choice) for word in words)]
    return named[0] if named and named == words[:1] else None


def waypoints_in(answer: str, count: int, seconds: float) -> list[tuple[float, float]] | None:
    """The answer must have exactly the number of waypoints asked for, or their times are unknown."""
    places = [(float(x), float(y)) for x, y in _PLACE.findall(_conclusion(answer).replace("−", "-"))]
    try:
        return checked_waypoints(places, seconds) if len(places) == count else None
    except ValueError:
        return None
