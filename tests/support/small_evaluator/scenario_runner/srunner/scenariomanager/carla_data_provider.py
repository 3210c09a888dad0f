import carla


class CarlaDataProvider:
    world = control = None

    @classmethod
    def get_world(cls):
        return cls.world

    @classmethod
    def get_map(cls):
        return cls.world.get_map()

    @classmethod
    def request_new_actor(cls, model, pose, role):
        library = cls.world.get_blueprint_library()
        if not library.filter(model):
            print(f"WARNING: Actor model {model} not available. Using instead vehicle.audi.tt")
            model = "vehicle.audi.tt"
        blueprint = library.find(model)
        blueprint.set_attribute("role_name", role)
        actor = cls.world.spawn_actor(blueprint, carla.Transform(pose.location + carla.Location(z=0.5)))
        cls.world.tick()
        return actor
