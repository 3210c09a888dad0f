"""ScenarioRunner's view of the world, in a process where no evaluator has given it one."""


class CarlaDataProvider:
    get_world = get_map = get_client = get_hero_actor = get_all_actors = staticmethod(lambda: None)
    get_velocity = staticmethod(lambda actor: 0.0)
