import carla
import numpy as np
import pytest

from loopd.worker.geo import Correction, Origin, reference_places
from tests.worker.native.layout import opendrive


def test_a_place_has_the_evaluators_coordinates():
    assert Origin(0, 0).gps(100, 200) == pytest.approx((-0.0017966305679, 0.0008983152841), abs=1e-12)


@pytest.mark.parametrize(
    ("text", "origin"),
    [
        ("<geoReference><![CDATA[+lat_0=4.9e+1 +lon_0=-8.25]]></geoReference>", (49, -8.25)),
        ("<geoReference>\n+proj=tmerc\n+lon_0=3 +lat_0=-33\n</geoReference>", (-33, 3)),
        ('<header name="+lat_0=1"/>', (42, 2)),
    ],
)
def test_the_origin_is_the_map_s_or_else_the_evaluators_default(text, origin):
    assert Origin.of(text) == origin


@pytest.mark.parametrize("side", [30, 8000])
@pytest.mark.parametrize("origin", [Origin(0, 0), Origin(35.25, -101.87), Origin(-49, 8)])
def test_the_real_client_s_projection_is_corrected_along_a_whole_route(origin, side):
    town = carla.Map("Anywhere", opendrive(*origin))

    def read(x, y):
        fix = town.transform_to_geolocation(carla.Location(x, y, 0))
        return np.array([fix.latitude, fix.longitude, 3.0])

    route = np.random.default_rng(0).uniform(-2000, side - 2000, (50, 2))
    places = reference_places(route)
    correction = Correction([read(*place)[:2] for place in places], [origin.gps(*place) for place in places])
    assert (correction.needed, correction.reversed) == (True, True)
    for point in route:
        assert correction.apply(read(*point)) == pytest.approx((*origin.gps(*point), 3), abs=1e-7)  # a centimetre


def test_readings_that_agree_need_no_correction():
    planned = [Origin(49, 8).gps(*place) for place in reference_places([(0, 0), (40, 0)])]
    correction = Correction(planned, planned)
    assert (correction.needed, correction.reversed) == (False, False)
