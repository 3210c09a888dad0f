"""One attempt, from loading its town to tidying up after it."""

from __future__ import annotations

import time
from contextlib import ExitStack

import carla

from loopd.contract.causes import Cause
from loopd.contract.jobs import RouteJob
from loopd.contract.lines import STEP
from loopd.contract.results import NativeResult
from loopd.contract.words import Wait
from loopd.worker import engine, report
from loopd.worker import world as worlds
from loopd.worker.conditions.weather import impose_weather
from loopd.worker.geo import Origin
from loopd.worker.model.client import ModelClient
from loopd.worker.model.messages import HeroState, RouteInfo
from loopd.worker.native.drive import NativeDrive
from loopd.worker.native.ending import RouteEnded
from loopd.worker.native.layout import Layout, load_town, short_name, spawn_hero
from loopd.worker.native.planner import keypoint_length, plan_route
from loopd.worker.native.sensors import Sensors
from loopd.worker.native.traffic import Traffic
from loopd.worker.native.weather import WeatherChanges
from loopd.worker.observe import note_not_run, write_plan


class NativeAttempt:
    def __init__(self, job: RouteJob) -> None:
        self._job, self._route, self._timeouts = job, job.route, job.timeouts
        self._limits = job.criteria
        self._length = keypoint_length(self._route.keypoints)
        self._drive: NativeDrive | None = None
        self._undo = ExitStack()

    def run(self, model: ModelClient) -> Cause:
        """Returns the cause if the rules end the route. Any other ending is raised as an exception."""
        self._stamp()
        engine.install(self._job)
        # On a large map, spawning the ego vehicle and starting the Traffic Manager can each take as long as a load.
        job, budget = self._job, self._timeouts.world_load
        with report.waiting(Wait.WORLD_LOAD, "simulator", budget):
            client = worlds.connect(job.host, job.port, self._timeouts.simulator)
            world = client.get_world()
            self._undo.callback(world.apply_settings, world.get_settings())
            world, town = load_town(client, self._route.town, self._timeouts)
            world.reset_all_traffic_lights()
        with report.waiting(Wait.SET_UP, "simulator", budget):
            layout = self._lay_out(client, world, town)
            weather = self._set_weather(layout)
            traffic = Traffic(layout, job, self._undo)
        client.set_timeout(self._timeouts.simulator)
        opendrive = town.to_opendrive()
        specs = model.start(self._route_info(layout, opendrive))
        with report.waiting(Wait.WARM_UP, "simulator", budget):
            sensors = Sensors(layout, opendrive, job)
            self._undo.callback(sensors.destroy)
            sensors.mount(specs, self._limits.get("camera", {}))
            traffic.start()
            self._drive = NativeDrive(self._limits, layout, sensors, traffic, weather)
        return self._drive.run(model)

    def result(self, ending: RouteEnded) -> NativeResult:
        result = NativeResult(ending.cause, ending.detail, self._length)
        return self._drive.add_score(result) if self._drive else result

    def clean_up(self) -> None:
        """Leave the simulator with the settings that it had, and without our actors or our manager's entry."""
        with report.waiting(Wait.CLEAN_UP, "simulator", self._timeouts.simulator):
            self._undo.close()

    def _stamp(self) -> None:
        note_not_run(self._route, "The native runner does not run scenarios")
        speed = self._job.runner.blocked_speed
        if speed is not None:
            text = f"The car counts as blocked below {speed:g} m/s; the rules say {self._limits['blocked']['speed']:g}"
            report.note("override", text, "stamp", blocked_speed=speed)
            self._limits["blocked"]["speed"] = speed

    def _lay_out(self, client: carla.Client, world: carla.World, town: carla.Map) -> Layout:
        plan = plan_route(town, self._route.keypoints)
        if self._limits["route_length"] == "dense":
            self._length = plan.length
        write_plan(self._job.folder, town, plan.points)
        library = world.get_blueprint_library()
        hero = spawn_hero(client, world, library, plan)
        self._undo.callback(hero.destroy)
        hero.apply_control(carla.VehicleControl(brake=1.0))  # until the model's first answer
        return Layout(client, world, town, library, plan, hero)

    def _set_weather(self, layout: Layout) -> WeatherChanges:
        impose_weather(self._job.condition)
        weather = WeatherChanges(layout.world, self._route.weathers, self._job.lacks)
        weather.follow(0)
        if not weather.supported:
            engine.stamp("weather", engine.NOTHING)
        town, hero = short_name(layout.town), layout.hero.type_id
        lack = "" if weather.supported else ". The simulator has no weather, so the route's is not applied"
        text = f"{town} in steps of {STEP} s, with a {hero}{lack}"
        report.note("world", text, town=town, step=STEP, weather=weather.supported, hero=hero)
        return weather

    def _route_info(self, layout: Layout, opendrive: str) -> RouteInfo:
        route, origin = self._route, Origin.of(opendrive)
        scenario = next(iter(route.scenario_names), None)
        # Bench2Drive's format, with no weather preset
        name = f"RouteScenario_{route.id}_rep0_{route.town}_{scenario}_None"
        return RouteInfo(
            route_id=route.id,
            town=route.town,
            save_name=name + time.strftime("_%m_%d_%H_%M_%S"),
            plan=layout.plan.points,
            gps_plan=[(*origin.gps(point.x, point.y), point.z) for point in layout.plan.points],
            opendrive=opendrive,
            hero=HeroState.of(layout.hero),
        )
