"""A short name for a route's weather, by which a report groups routes. Route files give only numbers."""

from loopd.formats.routes import Route

_LOW_SUN = 20  # degrees above the horizon
_NOTICEABLE = 50  # of 100, for clouds, puddles and fog
_HEAVY_RAIN = 80  # of 100


def weather_name(route: Route) -> str:
    """The light and the sky at the route's start, such as "night, rain, fog"."""
    fields = route.weathers[0].fields
    sun, rain = fields.get("sun_altitude_angle", 0), fields.get("precipitation", 0)
    light = "night" if sun < 0 else "low sun" if sun < _LOW_SUN else "day"
    if rain > 0:
        sky = "heavy rain" if rain >= _HEAVY_RAIN else "rain"
    elif fields.get("precipitation_deposits", 0) >= _NOTICEABLE:
        sky = "wet"
    else:
        sky = "cloudy" if fields.get("cloudiness", 0) >= _NOTICEABLE else "clear"
    return f"{light}, {sky}" + (", fog" if fields.get("fog_density", 0) >= _NOTICEABLE else "")
