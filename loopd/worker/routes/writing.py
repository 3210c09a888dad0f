"""Routes as XML, in Bench2Drive's format."""

from __future__ import annotations

from typing import Any, Iterable, Iterator
from xml.sax.saxutils import quoteattr

from loopd.worker.routes.drafts import Draft, place_of


def file_xml(routes: Iterable[str]) -> str:
    return f"<routes>\n{''.join(routes)}</routes>\n"


def route_xml(number: int, town: str, draft: Draft, weather: dict[str, float]) -> str:
    positions = (_tag("position", dict(zip("xyz", point))) for point in draft.keypoints)
    weathers = (_tag("weather", {"route_percentage": percentage, **weather}) for percentage in (0, 100))
    scenario = _element("scenario", {"name": f"{draft.type}_1", "type": draft.type}, _parameters(draft))
    parts = [
        *_element("waypoints", {}, positions),
        *_element("scenarios", {}, scenario if draft.type else ()),
        *_element("weathers", {}, weathers),
    ]
    return "".join(f"   {line}\n" for line in _element("route", {"id": number, "town": town}, parts))


def _parameters(draft: Draft) -> Iterator[str]:
    trigger = draft.site.points[draft.site.trigger]
    yaw = round((trigger.transform.rotation.yaw + 180) % 360 - 180, 1)
    yield _tag("trigger_point", dict(zip("xyz", place_of(trigger)), yaw=yaw))
    for name, value in draft.parameters.items():
        if isinstance(value, dict):
            yield _tag(name, value)
        elif value in draft.site.places:
            yield _tag(name, dict(zip("xyz", place_of(draft.site.places[value]))))
        else:
            yield _tag(name, {"value": value})


def _element(name: str, attributes: dict[str, Any], lines: Iterable[str]) -> list[str]:
    return [_tag(name, attributes, ">"), *(f"   {line}" for line in lines), f"</{name}>"]


def _tag(name: str, attributes: dict[str, Any], end: str = " />") -> str:
    return f"<{name}" + "".join(f" {key}={quoteattr(str(value))}" for key, value in attributes.items()) + end
