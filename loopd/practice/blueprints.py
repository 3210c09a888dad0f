"""The blueprint library of each version: ids, attributes and sizes."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from loopd.practice.dialects import Dialect
from loopd.practice.geometry import ZERO, Vector
from loopd.practice.protocol import Wire

MARKER = "util.loopd.practice"  # tells a client that this is not CARLA, however it was launched


class Colour(NamedTuple):
    red: int
    green: int
    blue: int


Value = bool | int | float | str | Colour
_ATTRIBUTE_TYPES = (bool, int, float, str, Colour)  # in the order of their numbers on the wire


@dataclass(frozen=True)
class Blueprint:
    id: str
    extent: Vector = ZERO
    attributes: dict[str, Value] = field(default_factory=dict)

    def description(self, dialect: Dialect, **changes: Value) -> Wire:
        attributes = {"role_name": "default", **self.attributes, **changes}
        return [0, self.id, [_attribute(name, value, dialect) for name, value in attributes.items()]]

    def definition(self, dialect: Dialect) -> Wire:
        uid, _, attributes = self.description(dialect)
        variations = [[name, kind, text, [text], True, False] for name, kind, text in attributes]
        return [uid, self.id, self.id.replace(".", ","), variations]


def _attribute(name: str, value: Value, dialect: Dialect) -> Wire:
    text = ",".join(map(str, value)) if isinstance(value, Colour) else str(value).lower()
    return [name, dialect.first_attribute_type + _ATTRIBUTE_TYPES.index(type(value)), text]


def _vehicles(names: str, extent: Vector, base_type: str = "car", special_type: str = "") -> list[Blueprint]:
    attributes: dict[str, Value] = {
        "color": Colour(40, 70, 160),
        "base_type": base_type,
        "special_type": special_type,
        "number_of_wheels": 2 if base_type in ("bicycle", "motorcycle") else 4,
        "generation": 2,
        "has_lights": True,
        "has_dynamic_doors": base_type == "car",
        "sticky_control": True,
    }
    return [Blueprint(f"vehicle.{name}", extent, attributes) for name in names.split()]


_SALOON, _SMALL_CAR, _VAN, _BIKE = (2.45, 0.92, 0.75), (2.0, 0.9, 0.75), (2.6, 1.05, 1.15), (0.85, 0.35, 0.8)

_UE4_VEHICLES = [
    *_vehicles("lincoln.mkz_2020 lincoln.mkz_2017 lincoln.mkz2017 tesla.model3 dodge.charger_2020", _SALOON),
    *_vehicles("chevrolet.impala ford.mustang mercedes.coupe_2020 nissan.patrol nissan.patrol_2021", _SALOON),
    *_vehicles("audi.tt mini.cooper_s_2021 nissan.micra", _SMALL_CAR),
    *_vehicles("dodge.charger_police_2020", _SALOON, special_type="emergency"),
    *_vehicles("ford.ambulance", _VAN, "van", "emergency"),
    *_vehicles("volkswagen.t2", _VAN, "van"),
    *_vehicles("carlamotors.carlacola", _VAN, "truck"),
    *_vehicles("kawasaki.ninja", _BIKE, "motorcycle"),
    *_vehicles("bh.crossbike diamondback.century gazelle.omafiets", _BIKE, "bicycle"),
]
_UE5_VEHICLES = [
    *_vehicles("lincoln.mkz dodge.charger nissan.patrol", _SALOON),
    *_vehicles("mini.cooper", _SMALL_CAR),
    *_vehicles("taxi.ford", _SALOON, special_type="taxi"),
    *_vehicles("dodgecop.charger", _SALOON, special_type="emergency"),
    *_vehicles("ambulance.ford", _VAN, "van", "emergency"),
    *_vehicles("firetruck.actors", _VAN, "truck", "emergency"),
    *_vehicles("sprinter.mercedes", _VAN, "van"),
    *_vehicles("carlacola.actors", _VAN, "truck"),
    *_vehicles("fuso.mitsubishi", _VAN, "bus"),
]


def _walkers(numbers: range) -> list[Blueprint]:
    attributes: dict[str, Value] = {"is_invincible": True, "generation": 2, "age": "adult", "gender": "female"}
    return [Blueprint(f"walker.pedestrian.{number:04}", (0.2, 0.2, 0.93), attributes) for number in numbers]


_PROPS = [
    Blueprint("static.prop.constructioncone", (0.17, 0.17, 0.3)),
    Blueprint("static.prop.streetbarrier", (0.6, 0.2, 0.55)),
    Blueprint("static.prop.trafficwarning", (1.2, 1.4, 1.8)),
    Blueprint("static.prop.warningaccident", (0.65, 0.55, 0.95)),
    Blueprint("static.prop.warningconstruction", (0.65, 0.55, 0.95)),
    Blueprint("static.prop.vendingmachine", (0.55, 0.45, 1.05)),
    Blueprint("static.prop.advertisement", (0.75, 0.15, 1.2)),
    Blueprint("static.prop.foodcart", (1.1, 1.1, 1.4)),
    Blueprint("static.prop.mesh", _SMALL_CAR, {"mesh_path": "", "scale": 1.0, "mass": 0.0}),  # parked cars
    # These have no size: cars drive over them.
    Blueprint("static.prop.dirtdebris01"),
    Blueprint("static.prop.dirtdebris02"),
    Blueprint("static.trigger.friction", ZERO, dict.fromkeys(("friction", "extent_x", "extent_y", "extent_z"), 1.0)),
    Blueprint(MARKER),
]
_BUS_STOP, _HAY_BALE = (0.95, 1.9, 1.35), (0.6, 0.6, 0.6)
_UE4_PROPS = [
    Blueprint("static.prop.container", (0.95, 0.55, 0.85)),
    Blueprint("static.prop.busstoplb", _BUS_STOP),
    Blueprint("static.prop.haybalelb", _HAY_BALE),
]
_UE5_PROPS = [
    Blueprint("static.prop.container", (2.7, 0.83, 0.67)),
    Blueprint("static.prop.busstop", _BUS_STOP),
    Blueprint("static.prop.haybale", _HAY_BALE),
]


def _sensor(name: str, inert: str = "", **attributes: Value) -> Blueprint:
    """`inert` names attributes that clients set and that have no effect here."""
    return Blueprint(f"sensor.{name}", ZERO, {"sensor_tick": 0.0, **dict.fromkeys(inert.split(), 0.0), **attributes})


def _sensors(dialect: Dialect) -> list[Blueprint]:
    lens = "lens_circle_multiplier lens_circle_falloff chromatic_aberration_intensity chromatic_aberration_offset"
    gnss_noise = {f"noise_{axis}_{kind}": 0.0 for axis in ("lat", "lon", "alt") for kind in ("stddev", "bias")}
    imu_noise = {f"noise_{kind}_stddev_{axis}": 0.0 for kind in ("accel", "gyro") for axis in "xyz"}
    channels, reach, points, frequency = (64, 50.0, 600000, 60.0) if dialect.ue5 else (32, 10.0, 56000, 10.0)
    scanner: dict[str, Value] = {
        "channels": channels,
        "range": reach,
        "points_per_second": points,
        "rotation_frequency": frequency,
        "upper_fov": 10.0,
        "lower_fov": -30.0,
    }
    return [
        *(
            _sensor(f"camera.{kind}", lens, image_size_x=800, image_size_y=600, fov=90.0)
            for kind in ("rgb", "depth", "semantic_segmentation", "instance_segmentation")
        ),
        _sensor("lidar.ray_cast_semantic", "", **scanner),
        _sensor(
            "lidar.ray_cast",
            "dropoff_intensity_limit dropoff_zero_intensity noise_stddev",
            **scanner,
            atmosphere_attenuation_rate=0.004,
            dropoff_general_rate=0.45,
            noise_seed=0,
        ),
        _sensor(
            "other.radar", horizontal_fov=30.0, vertical_fov=30.0, range=100.0, points_per_second=1500, noise_seed=0
        ),
        _sensor("other.gnss", "", noise_seed=0, **gnss_noise),
        _sensor("other.imu", "", noise_seed=0, **imu_noise),
        _sensor("other.collision"),
        _sensor("other.lane_invasion"),  # computed by the client
    ]


def library(dialect: Dialect) -> dict[str, Blueprint]:
    if dialect.ue5:
        cars = [replace(car, attributes=car.attributes | {"generation": 3}) for car in _UE5_VEHICLES]
        own = *cars, *_walkers(range(15, 52)), *_UE5_PROPS
    else:
        own = *_UE4_VEHICLES, *_walkers(range(1, 4)), *_UE4_PROPS
    return {blueprint.id: blueprint for blueprint in (*own, *_PROPS, *_sensors(dialect))}
