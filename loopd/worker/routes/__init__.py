"""Makes the routes of `loopd routes`. The types of scenario take turns, and each route must pass its trial."""

from __future__ import annotations

import sys
from collections import deque
from pathlib import Path
from random import Random
from typing import NoReturn

import carla

from loopd.contract.generation import PROGRESS, NewRoutes, RoutesJob
from loopd.worker import report
from loopd.worker.model.errors import describe
from loopd.worker.routes.drafts import Drafter, place_of
from loopd.worker.routes.trial import Trials, TrialsBroken
from loopd.worker.routes.writing import file_xml, route_xml

PATIENCE = 8
"""loopd stops trying a scenario type when this many of its sites fail one after another."""


def main(job: RoutesJob) -> NoReturn:
    try:
        result = _make(job)
    except TrialsBroken as error:
        result = NewRoutes(error=f"The evaluator cannot try routes: {error}. Try loopd doctor.")
    report.write_json(job.result, result, indent=None)
    report.exit_now()


def _make(job: RoutesJob) -> NewRoutes:
    try:
        town = carla.Map(job.town, Path(job.map_file).read_text(encoding="utf-8-sig"))
    except (OSError, RuntimeError, UnicodeDecodeError) as error:
        return NewRoutes(error=f"{job.map_file}: not an OpenDRIVE map: {error}. Use the file that CARLA ships.")
    try:
        trials = Trials(job.trial) if job.trial else None
    except Exception as error:
        return NewRoutes(error=f"The evaluator does not load in {sys.executable}: {describe(error)}. Try loopd doctor.")
    drafter, random = Drafter(town, job), Random(job.seed)
    absent = {kind: "the evaluator has no such type" for kind in job.placements if trials and kind not in trials.types}
    for kind in job.placements.keys() - absent.keys():
        if not next(drafter.drafts(kind), None):
            absent[kind] = drafter.why_none(kind)
    kinds = random.sample(sorted(set(job.placements) - set(absent)), len(job.placements) - len(absent))
    turns = deque((kind, drafter.drafts(kind)) for kind in kinds)
    routes: list[str] = []
    made = set()
    rejected: dict[str, list[str]] = {}
    while turns and len(routes) < job.count:
        kind, drafts = turns.popleft()
        for _, draft in zip(range(PATIENCE), drafts):
            route = route_xml(len(routes), job.town, draft, random.choice(job.weathers))
            failure = trials and trials.failure(file_xml([route]))
            if not failure:
                drafter.accept(draft)
                routes.append(route)
                made.add(kind)
                turns.append((kind, drafts))
                break
            drafter.reject(draft)
            rejected.setdefault(kind, []).append(failure)
        else:
            if kind in rejected.keys() - made:
                absent[kind] = _all_failed(rejected[kind])
        report.note(PROGRESS, kind, made=len(routes), rejected=sum(map(len, rejected.values())))
    lines = [*drafter.survey.stretches, *([stretch[-1], *way] for stretch, way in drafter.survey.ways)]
    lanes = [[place_of(point)[:2] for point in line] for line in lines]
    return NewRoutes(file_xml(routes) if routes else "", lanes, absent, rejected)


def _all_failed(failures: list[str]) -> str:
    return f"it failed at every site that was tried ({len(failures)}). At the last one, {failures[-1]}"
