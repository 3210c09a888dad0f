"""The world that an agent finds in ScenarioRunner's `CarlaDataProvider`: a stand-in, or in process the real one."""

from __future__ import annotations

import functools
import math
from typing import Any, Iterator, NoReturn

import carla

from loopd.worker import report
from loopd.worker.model.loader import if_installed
from loopd.worker.model.messages import AttemptInfo, HeroState, RouteInfo
from loopd.worker.model.plan import transform

_NEED_NO_WORLD = ("get_random_seed", "get_rng", "find_weather_presets")
_OPEN_THE_WORLD = ("get_world", "load_world", "reload_world", "get_trafficmanager")
_CALL_SECONDS = 60.0


def _data_provider() -> Any:
    """Return `CarlaDataProvider`, or `SimulationData` in the ScenarioRunner for CARLA 1.0, or None."""
    classes = {"carla_data_provider": "CarlaDataProvider", "simulation_data": "SimulationData"}
    found = (getattr(if_installed(f"srunner.scenariomanager.{module}"), name, None) for module, name in classes.items())
    return next(filter(None, found), None)


class SimulatorOutOfReach(RuntimeError):
    pass


class StandIn:
    """Has only the members that it is given. Any other would need the simulator, and is refused."""

    def __init__(self, world: StandInWorld, label: str, **members: Any) -> None:
        self._world, self._label = world, label
        vars(self).update(members)

    def __getattr__(self, member: str) -> Any:
        if member.startswith("_"):
            raise AttributeError(member)
        self._world.refuse(f"{self._label}.{member}")


class _Actors(StandIn):
    """Yields the ego vehicle, so that an agent can find it, and then refuses to go on.

    If the list simply ended there, the agent would wrongly see an empty street.
    """

    def __iter__(self) -> Iterator[Any]:
        yield self._world.hero
        self._world.refuse("World.get_actors")

    def __len__(self) -> int:
        self._world.refuse("World.get_actors")


class StandInWorld:
    """Knows the ego vehicle's state and the map's text, and opens no connection. A model server has one instance."""

    def __init__(self) -> None:
        self.constructing = False
        self.hero: Any = None
        self.reaches: list[str] = []
        """For each call of this route that needed the simulator, a sentence that names it."""
        self._state = HeroState()
        self._guard_client()

    def begin_route(self, route: RouteInfo, attempt: AttemptInfo) -> None:
        self._state = route.hero
        town = StandIn(self, "Map", name=route.town, to_opendrive=lambda: route.opendrive)
        world = StandIn(self, "World", get_map=lambda: town, get_actors=lambda: _Actors(self, "ActorList"))
        self.hero = self._make_hero(world)
        client = StandIn(self, "Client", get_world=lambda: world)
        provider = _data_provider()
        if provider is None:
            return
        provider._client, provider._world, provider._map = client, world, town  # some agents bypass the getters
        answers: dict[str, Any] = {
            "get_client": lambda: client,
            "get_world": lambda: world,
            "get_map": lambda world=None: town,
            "get_hero_actor": lambda: self.hero,
            "get_location": lambda actor: actor.get_location(),
            "get_transform": lambda actor: actor.get_transform(),
            "get_velocity": lambda actor: math.hypot(actor.get_velocity().x, actor.get_velocity().y),
        }
        for name, member in list(vars(provider).items()):
            if isinstance(member, staticmethod) and name not in _NEED_NO_WORLD:
                refusal = functools.partial(self.refuse, f"CarlaDataProvider.{name}")
                setattr(provider, name, staticmethod(answers.get(name, refusal)))

    def advance(self, hero: HeroState) -> None:
        self._state = hero

    def actor(self, label: str) -> Any:
        """A placeholder for a simulator object that the agent is given. Any use of it is refused."""
        return StandIn(self, label)

    def refuse(self, call: str, *_: Any, **__: Any) -> NoReturn:
        raise SimulatorOutOfReach(self._note_reach(call))

    def _note_reach(self, call: str) -> str:
        text = f"{call} needs the simulator, which an agent in a model server has no access to"
        if text not in self.reaches:
            self.reaches.append(text)
            report.note("reach", f"{text}.", "warning", call=call)
        return text

    def _make_hero(self, world: StandIn) -> StandIn:
        hero = StandIn(
            self,
            "Vehicle",
            id=self._state.id,
            type_id=self._state.type_id,
            attributes=self._state.attributes or {"role_name": "hero"},
            is_alive=True,
            get_world=lambda: world,
            get_location=lambda: carla.Location(*self._state.location),
            get_transform=lambda: transform(*self._state.location, *self._state.rotation),
            get_velocity=lambda: carla.Vector3D(*self._state.velocity),
            get_acceleration=lambda: carla.Vector3D(*self._state.acceleration),
            get_angular_velocity=lambda: carla.Vector3D(*self._state.angular_velocity),
        )
        if self._state.box:
            centre, extent = self._state.box
            vars(hero).update(
                bounding_box=carla.BoundingBox(carla.Location(*centre), carla.Vector3D(*extent)),
                get_speed_limit=lambda: self._state.speed_limit,
                get_control=lambda: carla.VehicleControl(*self._state.control or ()),
            )
        return hero

    def _guard_client(self) -> None:
        connect = carla.Client.__init__

        def guarded(*args: Any, **kwargs: Any) -> None:
            if not self.constructing:
                self.refuse("carla.Client")
            # Some base classes make a client that nothing uses, and refusing would rule out all of their agents.
            advice = "If the constructor hangs or fails, set bypass_constructor = true"
            report.note("client", f"The agent's constructor makes a carla.Client of its own. {advice}.", "warning")
            connect(*args, **kwargs)

        carla.Client.__init__ = guarded
        for name in _OPEN_THE_WORLD:
            setattr(carla.Client, name, self._as_reach(name, getattr(carla.Client, name)))

    def _as_reach(self, name: str, method: Any) -> Any:
        """Wrap a client's method, so that a successful call counts as a use of the simulator.

        An agent can make such a call through a client that its constructor created.
        """

        def noted(*args: Any, **kwargs: Any) -> Any:
            answer = method(*args, **kwargs)
            self._note_reach(f"Client.{name}")
            return answer

        return noted


class RealWorld:
    """The world for an agent in the route process. It fills `CarlaDataProvider`, unless an evaluator has done so."""

    def __init__(self) -> None:
        self.constructing = False
        self.hero: Any = None
        self.reaches: list[str] = []
        self._filled: Any = None

    def begin_route(self, route: RouteInfo, attempt: AttemptInfo) -> None:
        provider = _data_provider()
        if provider is None:
            return
        if provider.get_world() is None:
            client = carla.Client(attempt.host, attempt.port)
            client.set_timeout(_CALL_SECONDS)
            provider.set_client(client)
            if hasattr(provider, "prepare_world"):  # `SimulationData` keeps no actors.
                provider.prepare_world(client.get_world())
            else:
                provider.set_world(client.get_world())
                hero = provider._carla_actor_pool[route.hero.id] = provider.get_world().get_actor(route.hero.id)
                provider.register_actor(hero)
                self._filled = provider
        self.hero = provider.get_world().get_actor(route.hero.id)

    def advance(self, hero: HeroState) -> None:
        if self._filled:
            self._filled.on_carla_tick()

    def actor(self, label: str) -> Any:
        return None
