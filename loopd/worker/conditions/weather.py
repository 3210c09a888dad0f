"""Applies a condition's weather on top of any weather that the route, a scenario or the agent sets in this process."""

from __future__ import annotations

import carla

from loopd.contract.conditions import ConditionSpec
from loopd.worker.clients import wrap

PARAMETERS = [name for name, member in vars(carla.WeatherParameters).items() if type(member) is property]


def under(condition: ConditionSpec, weather: carla.WeatherParameters) -> carla.WeatherParameters:
    base = getattr(carla.WeatherParameters, condition.weather_preset) if condition.weather_preset else weather
    changed = carla.WeatherParameters()
    for name in PARAMETERS:
        setattr(changed, name, condition.weather.get(name, getattr(base, name)))
    return changed


def impose_weather(condition: ConditionSpec) -> None:
    if condition.sets_weather:
        wrap(carla.World, "set_weather", lambda store, world, weather: store(world, under(condition, weather)))
