"""The tick loop. Each tick makes two calls to the simulator, for the frame and for the control."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import Any

import carla

from loopd.contract.causes import Cause
from loopd.contract.lines import STEP
from loopd.contract.results import NativeResult
from loopd.worker.infractions import InfractionLog
from loopd.worker.model.client import ModelClient
from loopd.worker.model.messages import HeroState
from loopd.worker.native.criteria import Criteria
from loopd.worker.native.criteria.base import HeroFrame
from loopd.worker.native.ending import RouteEnded
from loopd.worker.native.layout import Layout
from loopd.worker.native.sensors import Sensors
from loopd.worker.native.traffic import Traffic
from loopd.worker.native.weather import WeatherChanges
from loopd.worker.observe import Observer, speed_of
from loopd.worker.vectors import dot
from loopd.worker.world import NotSynchronous, is_step, require_synchronous


class NativeDrive:
    def __init__(
        self, limits: dict[str, Any], layout: Layout, sensors: Sensors, traffic: Traffic, weather: WeatherChanges
    ) -> None:
        self._layout, self._sensors, self._traffic, self._weather = layout, sensors, traffic, weather
        self._observer = Observer(layout.world, layout.town, layout.hero, layout.plan.points)
        self._criteria = Criteria(limits, layout, self._observer.lights, sensors.contacts)
        self._infractions = InfractionLog()
        self._tick_limit = limits.get("tick_limit")
        self._frame = layout.world.get_snapshot().frame
        self._ticks = 0
        self._began = time.monotonic()

    def run(self, model: ModelClient) -> Cause:
        """Drive until the rules end the route, and return the cause."""
        while True:
            ending = self._tick(model)
            if ending:
                # Check the settings too: a fast loop can get consecutive frames from an asynchronous simulator.
                require_synchronous(self._layout.world)
                return ending

    def add_score(self, result: NativeResult) -> NativeResult:
        """The score so far. This makes no call to the simulator."""
        self._observer.note_density()
        infractions = self._criteria.finish()
        self._infractions.see(self._criteria.so_far(), self._observer.last)
        return replace(
            result,
            completion=self._criteria.completion.percentage,
            infractions=infractions,
            duration_game=round(self._ticks * STEP, 6),
            duration_system=time.monotonic() - self._began,
        )

    def _tick(self, model: ModelClient) -> Cause | None:
        began, hero = time.perf_counter(), self._layout.hero
        snapshot = self._next_frame()
        if self._tick_limit and self._ticks > self._tick_limit:
            return Cause.TICK_LIMIT
        now = self._moment(snapshot)
        readings = self._sensors.read(now.frame, self._ticks, dot(now.velocity, now.forward))
        simulator_seconds = time.perf_counter() - began

        answer = model.step(now.frame, now.game, readings, HeroState.of(hero))
        self._require_frame(self._layout.world.get_snapshot())  # the world must not advance during the step
        hero.apply_control(carla.VehicleControl(*answer.control))
        ending = self._criteria.judge(now)
        self._observer.tick(
            snapshot,
            now.game,
            answer.control,
            completion=self._criteria.completion.percentage,
            asked_at=answer.asked_at,
            simulator_seconds=simulator_seconds,
            transport_seconds=answer.transport_seconds,
            model_seconds=answer.model_seconds,
        )
        self._infractions.see(self._criteria.so_far(), self._observer.last)
        self._weather.follow(self._criteria.completion.percentage)
        return ending

    def _next_frame(self) -> carla.WorldSnapshot:
        world = self._layout.world
        world.tick()
        self._frame += 1
        self._ticks += 1
        snapshot = world.get_snapshot()
        self._require_frame(snapshot)
        return snapshot

    def _require_frame(self, snapshot: carla.WorldSnapshot) -> None:
        if snapshot.frame != self._frame:
            raise NotSynchronous(f"at tick {self._ticks} the world is at frame {snapshot.frame}, not {self._frame}")
        if not is_step(snapshot.delta_seconds):
            raise NotSynchronous(f"tick {self._ticks} lasted {snapshot.delta_seconds:.4f} s, not {STEP} s")

    def _moment(self, snapshot: carla.WorldSnapshot) -> HeroFrame:
        hero = self._layout.hero
        state = snapshot.find(hero.id)
        if state is None:
            raise RouteEnded(Cause.SIMULATOR_LOST, f"the ego vehicle disappeared from the world at tick {self._ticks}")
        pose = state.get_transform()
        return HeroFrame(
            frame=snapshot.frame,
            game=round(self._ticks * STEP, 6),
            location=pose.location,
            yaw=pose.rotation.yaw,
            forward=pose.get_forward_vector(),
            velocity=state.get_velocity(),
            speed=speed_of(state),
            speed_limit=hero.get_speed_limit() / 3.6,
            lane=self._layout.town.get_waypoint(pose.location),
            traffic_speed=self._traffic.mean_speed(snapshot),
        )
