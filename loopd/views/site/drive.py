"""The data of one attempt's page: its facts, and its drive as columns with a value for each tick."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from loopd.contract.lines import Control, Tick
from loopd.contract.speech import Words
from loopd.errors import InputError
from loopd.formats.stamps import Stamp
from loopd.journal.attempt_files import FRAMES_PER_SECOND, Clip, RoutePlan, frame_rate, read_plan
from loopd.journal.facts import AgentSaid
from loopd.journal.state import Attempt
from loopd.journal.trace import TRACE, read_trace
from loopd.journal.values import DriverVerdict, PlannedRoute
from loopd.judge.driver import LATE_TICKS, echoes
from loopd.results import speech
from loopd.results.failures import FOREIGN, kind_name
from loopd.results.failures.incidents import incidents, slowness
from loopd.results.latency import late_answers
from loopd.text import duration

FORMAT = 4
"""Increase this when the keys that `drive` returns change, so that existing sites are written again."""

_COLUMNS = ("game", "x", "y", "yaw", "speed", "throttle", "steer", "brake")
_ACTOR = re.compile(r" id=(\d+)")
_LONGEST_WALKER = 0.6
"""An actor whose half-length is below this, in metres, is taken as a walker. Older traces lack the actor's kind."""


def facts(attempt: Attempt, stamps: Sequence[Stamp], clips: Sequence[Clip]) -> dict[str, Any]:
    """What is known without reading the trace."""
    record, own_words = attempt.record, {said.text for said in attempt.stated(AgentSaid)}
    driver, stalls = attempt.driver, attempt.stalls.values()
    game, wall = sum(stall.game_seconds for stall in stalls), sum(stall.wall_seconds for stall in stalls)
    return {
        "try": attempt.started.number,
        "cause": attempt.cause and attempt.cause.replace(f": {driver.reason}", ""),  # The Driver line shows the reason.
        "accepted": attempt.accepted.reason if attempt.accepted else None,
        "score": record.scores.score_composed if record else None,
        "completion": record.scores.score_route if record else None,
        "weatherId": record.weather_id if record else None,
        "driver": {"verdict": driver.verdict, "reason": driver.reason, "likely": driver.likely_driver},
        "stall": attempt.stall and f"{attempt.stall}: {duration(game)} of game time, {duration(wall)} of wall time",
        "named": [actor for stall in stalls for actor in stall.actors or stall.cycle],
        "slowness": slowness(attempt),
        "stamps": [stamp.text for stamp in stamps],
        "warnings": [note.text for note in attempt.notes if note.level == "warning" and note.text not in own_words],
        "clips": [{"first": clip.first, "last": clip.last, "file": clip.name} for clip in clips],
    }


def drive(attempt: Attempt, route: PlannedRoute, folder: Path) -> dict[str, Any]:
    """The data for playing the drive. If a file is damaged, the page says so and shows the data of the other files."""
    plan, damage = RoutePlan(), []
    ticks: list[Tick] = []
    delay = 1
    try:
        plan = read_plan(folder)
    except InputError as error:
        damage.append(str(error).replace(f"{folder}/", ""))
    try:
        if (folder / TRACE).exists() or (attempt.ended and attempt.ended.ticks):
            header, lines = read_trace(folder)
            delay = header.echo.delay or 1
            ticks.extend(lines)
    except InputError as error:
        damage.append(str(error).replace(f"{folder}/", ""))
    found = incidents(attempt, route, plan.points, ticks)
    replaced, said = _replaced(attempt.driver, ticks, delay), speech.words_of(attempt, folder, ticks)
    return {
        "damage": damage,
        "rate": frame_rate(*ticks[:2]) if len(ticks) > 1 else FRAMES_PER_SECOND,
        "plan": plan.points,
        "lanes": plan.lanes,
        "ticks": _columns(ticks, replaced),
        "applied": _applied(ticks, replaced),
        "answers": _answers(ticks),
        "actors": _tracks(ticks),
        "hit": [int(actor) for incident in found for actor in _ACTOR.findall(incident.message)],
        "lights": _light_changes(ticks),
        "incidents": [asdict(incident) | {"name": _name(incident.kind, attempt.driver)} for incident in found],
        "notes": [{"tick": words.tick, "text": text} for words in said if (text := speech.as_text(words))],
        "paths": _paths(said, ticks),
    }


def _name(kind: str, driver: DriverVerdict) -> str:
    return f"Likely driver: {driver.likely_driver}" if kind == FOREIGN and driver.likely_driver else kind_name(kind)


def _replaced(driver: DriverVerdict, ticks: Sequence[Tick], delay: int) -> dict[int, Control]:
    """For each tick that applied none of the model's recent controls: the control that was due, by the tick's index.

    The simulator applies a control `delay` ticks after it was sent. The driver verdict quotes the same control.
    """
    if driver.verdict != "foreign" and not any(tick.altered for tick in ticks):
        return {}

    def differs(index: int) -> bool:
        if index < delay + LATE_TICKS:  # The simulator may still report the controls of the warm-up.
            return ticks[index].tick in driver.foreign_ticks
        sent = [tick.control for tick in ticks[index - delay - LATE_TICKS : index]]
        return not any(control is None or echoes(ticks[index].applied, control) for control in sent)

    return {index: due for index in filter(differs, range(len(ticks))) if (due := ticks[max(index - delay, 0)].control)}


def _applied(ticks: Sequence[Tick], replaced: dict[int, Control]) -> dict[str, list[float | None]]:
    """The controls that were applied instead of the model's. A part, such as steer, is included only if it differs."""
    return {
        name: [round(tick.applied[part], 2) if index in replaced else None for index, tick in enumerate(ticks)]
        for part, name in enumerate(Control._fields[:3])
        if any(round(ticks[index].applied[part], 2) != round(due[part], 2) for index, due in replaced.items())
    }


def _answers(ticks: Sequence[Tick]) -> dict[str, list[float]] | None:
    """Under a latency, as columns: each answer's control, its two ticks, and its delay."""
    if not ticks or ticks[0].asked_at is None:
        return None
    rows = [(*answer[:3], *(round(part, 2) for part in answer.control[:3])) for answer in late_answers(ticks)]
    names = ("asked", "arrived", "seconds", *Control._fields[:3])
    return {name: [row[column] for row in rows] for column, name in enumerate(names)}


def _columns(ticks: Sequence[Tick], replaced: dict[int, Control]) -> dict[str, list[float]]:
    rows = [
        (tick.game, tick.x, tick.y, tick.yaw, tick.speed, *replaced.get(index, tick.control or tick.applied)[:3])
        for index, tick in enumerate(ticks)
    ]
    table = np.array(rows, dtype=float).reshape(-1, len(_COLUMNS)).round(2)
    return dict(zip(_COLUMNS, np.where(np.isfinite(table), table, 0).T.tolist(), strict=True))


def _tracks(ticks: Sequence[Tick]) -> list[dict[str, Any]]:
    """A track for each continuous sighting of an actor, with its poses as [tick, x, y, yaw].

    While an actor stands still, only its first and last pose are kept.
    """
    tracks: list[dict[str, Any]] = []
    in_sight: dict[int, dict[str, Any]] = {}
    for tick in ticks:
        if tick.around is None:
            continue
        before, in_sight = in_sight, {}
        for actor in tick.around.neighbours:
            if actor.id not in before:
                kind = actor.kind or ("walker" if actor.half_length < _LONGEST_WALKER else "vehicle")
                size = [actor.half_length, actor.half_width]
                before[actor.id] = {"id": actor.id, "kind": kind, "size": size, "poses": []}
                tracks.append(before[actor.id])
            in_sight[actor.id] = before[actor.id]
            poses, pose = in_sight[actor.id]["poses"], [actor.x, actor.y, actor.yaw]
            if len(poses) > 1 and poses[-1][1:] == poses[-2][1:] == pose:
                poses.pop()
            poses.append([tick.tick, *pose])
    return tracks


def _light_changes(ticks: Sequence[Tick]) -> list[tuple[int, str | None]]:
    changes: list[tuple[int, str | None]] = [(0, None)]
    for tick in ticks:
        if tick.around and tick.around.light != changes[-1][1]:
            changes.append((tick.tick, tick.around.light))
    return changes


def _paths(said: Sequence[Words], ticks: Sequence[Tick]) -> dict[str, Any]:
    """Each planned path in town coordinates, and the matrix that projects a road point into the camera image."""
    planned = [words for words in said if words.path and ticks]
    camera = planned[0].camera if planned else None
    return {
        "ticks": [words.tick for words in planned],
        "points": [
            [(round(point.real, 2), round(point.imag, 2)) for point in speech.in_town(words, at)]
            for words in planned
            for at in [ticks[min(max(words.tick, 1), len(ticks)) - 1]]
        ],
        "lasts": speech.PATH_LASTS,
        "camera": camera
        and {"size": camera[-2:], "matrix": speech.ground_to_picture(camera).tolist(), "nearest": speech.NEAREST},
    }
