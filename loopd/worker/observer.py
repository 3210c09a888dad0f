"""Passively observes a world that another program drives.

It changes nothing, and ticks at most once, before that program starts. It stays connected from before the executor
starts until after the executor ends, because CARLA 0.10 can leave synchronous mode when a client disconnects.
"""

from __future__ import annotations

import queue
import signal
import time
from typing import Iterator, NamedTuple, NoReturn, Sequence

import carla

from loopd.contract.jobs import RouteJob
from loopd.contract.words import Wait
from loopd.worker import report
from loopd.worker.native.criteria.base import PlanProgress
from loopd.worker.native.ending import RouteEnded
from loopd.worker.native.planner import DensePlan, plan_route
from loopd.worker.observe import Observer, speed_of, write_plan
from loopd.worker.world import chosen_step, connect, control_of

LOOK_EVERY = 0.005  # seconds
ASK_EVERY = 0.2
MOVING = 0.5  # m/s
LONGEST_WARM_UP = 200  # frames
PROGRESS_WINDOW = 10  # points of the plan


class _Frame(NamedTuple):
    snapshot: carla.WorldSnapshot
    applied: Sequence[float]
    utc: float
    mono: float


def main(job: RouteJob) -> NoReturn:
    watch = _Monitor(job)
    signal.signal(signal.SIGTERM, watch.stop)
    try:
        watch.run()
    except RuntimeError as error:  # the client raises this for every failure
        print(f"a call to the simulator failed: {error}")
        report.exit_now(1)
    report.exit_now()


class _Monitor:
    def __init__(self, job: RouteJob) -> None:
        self._job, self._timeouts = job, job.timeouts
        self._stopping = self._synchronous = self._driving = False
        self._asked = 0.0
        self._seen: set[tuple[int, int]] = set()
        self._hero: carla.Vehicle | None = None
        self._episode = 0
        self._frames: queue.SimpleQueue[_Frame | None] = queue.SimpleQueue()
        """The frames that are still to be reported. A None after them marks the end of a drive."""
        self._ticks, self._game = 0, 0.0

    def stop(self, *_: object) -> None:
        self._stopping = True
        self._frames.put(None)

    def run(self) -> None:
        with report.waiting(Wait.SIMULATOR, "simulator", self._timeouts.simulator):
            self._client = connect(self._job.host, self._job.port, self._timeouts.simulator)
            self._world = self._client.get_world()
            if not self._world.get_snapshot().frame:  # a new client of a synchronous world sees no actor yet
                self._world.tick()
            self._look_for_hero()
            self._hero = None  # left over from an earlier route
        while not self._stopping:
            self._client.set_timeout(self._timeouts.world_load)
            self._ask_for_mode()
            self._look_for_hero()
            if self._hero is None:
                time.sleep(LOOK_EVERY)
            else:
                self._follow(self._hero)

    def _look_for_hero(self) -> None:
        snapshot = self._world.get_snapshot()
        new_ids = sorted(state.id for state in snapshot if (snapshot.id, state.id) not in self._seen)
        self._seen.update((snapshot.id, number) for number in new_ids)
        for vehicle in self._world.get_actors(new_ids).filter("vehicle.*") if new_ids else ():
            if vehicle.attributes.get("role_name") == self._job.runner.hero_role:
                self._hero, self._episode = vehicle, snapshot.id

    def _has_hero(self, snapshot: carla.WorldSnapshot, hero: carla.Vehicle) -> bool:
        """`is_alive` cannot be used: it is false for any actor found through the world of an earlier episode."""
        return bool(snapshot.id == self._episode and snapshot.has_actor(hero.id))

    def _ask_for_mode(self) -> None:
        """Poll for synchronous mode.

        The call fails if the simulator hangs, so that loopd can distinguish a hanging simulator from a hanging
        executor.
        """
        if time.monotonic() - self._asked > ASK_EVERY:
            before, self._synchronous = self._synchronous, self._world.get_settings().synchronous_mode
            self._asked = time.monotonic()
            if before and not self._synchronous and self._driving:
                report.note("observer", "The world left synchronous mode, which loopd treats as the end of the drive")
                self._frames.put(None)

    def _follow(self, hero: carla.Vehicle) -> None:
        frames = self._frames = queue.SimpleQueue()
        # The client only gives the latest frame's control, so read it in the callback and process the frame later.
        callback = self._world.on_tick(
            lambda snapshot: frames.put(_Frame(snapshot, control_of(hero), time.time(), time.monotonic()))
        )
        first = self._first_frame(hero)
        if first:
            self._client.set_timeout(self._timeouts.simulator)
            self._asked = 0
            self._ask_for_mode()
            if self._synchronous:
                step = chosen_step(self._world)
                report.note("world", f"The world ticks in steps of {step:g} s", step=step)
            self._driving = True
            self._report_drive(hero, first)
            self._driving = False
        self._world.remove_on_tick(callback)
        if self._hero is hero:
            self._hero = None

    def _first_frame(self, hero: carla.Vehicle) -> _Frame | None:
        """Return the drive's first frame, which comes some time after the ego vehicle is spawned.

        Executors first wait for their model, or warm up the sensors.
        """
        stood = 0
        for frame in self._frames_of(hero):
            stood += self._synchronous
            if frame.applied[0] > 0 or speed_of(frame.snapshot.find(hero.id)) > MOVING or stood > LONGEST_WARM_UP:
                return frame
            self._look_for_hero()
            if self._hero is not hero:
                break
        return None

    def _frames_of(self, hero: carla.Vehicle) -> Iterator[_Frame]:
        while not (self._stopping and self._frames.empty()):
            self._ask_for_mode()
            try:
                frame = self._frames.get(timeout=ASK_EVERY)
            except queue.Empty:
                if self._has_hero(self._world.get_snapshot(), hero):
                    continue
                return
            if frame is None or not self._has_hero(frame.snapshot, hero):
                return
            yield frame

    def _report_drive(self, hero: carla.Vehicle, first: _Frame) -> None:
        town = self._world.get_map()
        plan = self._plan(town)
        progress = plan and PlanProgress(plan, PROGRESS_WINDOW)
        observer = Observer(self._world, town, hero, plan.points if plan else ())
        observer.ticks = self._ticks
        origin = first.snapshot.elapsed_seconds - first.snapshot.delta_seconds - self._game
        for frames in ([first], self._frames_of(hero)):
            for snapshot, applied, utc, mono in frames:
                self._game, completion = snapshot.elapsed_seconds - origin, None
                if plan and progress:
                    progress.advance(snapshot.find(hero.id).get_transform().location)
                    completion = round(100 * progress.metres / plan.length, 2)
                observer.tick(snapshot, self._game, None, applied=applied, completion=completion, utc=utc, mono=mono)
        self._ticks = observer.ticks
        observer.note_density()

    def _plan(self, town: carla.Map) -> DensePlan | None:
        try:
            plan = plan_route(town, self._job.route.keypoints)
        except RouteEnded as ending:
            report.note("observer", f"Progress cannot be shown: {ending.detail}", "warning")
            return None
        write_plan(self._job.folder, town, plan.points)
        return plan
