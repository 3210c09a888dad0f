"""The installed client, cut down to what CARLA 0.9.10 has. Put this folder first on the path, as with its egg."""

import importlib
import os
import sys

sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
this = sys.modules.pop("carla")  # The name keeps this module alive.
carla = importlib.import_module("carla")

LATER_CLASSES = """
    AckermannControllerSettings ActorState EnvironmentObject FloatColor GBufferTextureID LabelledPoint MapLayer
    MaterialParameter OpticalFlowImage TextureColor TextureFloatColor VehicleAckermannControl VehicleDoor
    VehicleFailureState VehicleWheelLocation WalkerBoneControlIn WalkerBoneControlOut
"""
LATER_MEMBERS = {
    "Actor": "actor_state bounding_box is_active is_dormant set_collisions",
    "BlueprintLibrary": "filter_by_attribute",
    "Client": "get_required_files load_world_if_different request_file set_files_base_folder "
    "set_replayer_ignore_spectator",
    "LightManager": "set_day_night_cycle",
    "Map": "cook_in_memory_map",
    "ServerSideSensor": "disable_for_ros enable_for_ros is_enabled_for_ros is_listening_gbuffer listen_to_gbuffer "
    "stop_gbuffer",
    "TrafficLight": "get_affected_lane_waypoints get_light_boxes get_opendrive_id get_stop_waypoints",
    "TrafficManager": "get_all_actions get_next_action global_lane_offset keep_right_rule_percentage "
    "random_left_lanechange_percentage random_right_lanechange_percentage set_boundaries_respawn_dormant_vehicles "
    "set_desired_speed set_path set_respawn_dormant_vehicles set_route shut_down update_vehicle_lights "
    "vehicle_lane_offset",
    "Transform": "transform_vector",
    "Vector2D": "length make_unit_vector squared_length",
    "Vector3D": "cross distance distance_2d distance_squared distance_squared_2d dot dot_2d get_vector_angle length "
    "make_unit_vector squared_length",
    "Vehicle": "apply_ackermann_control apply_ackermann_controller_settings close_door enable_carsim "
    "enable_chrono_physics get_ackermann_controller_settings get_failure_state get_wheel_steer_angle open_door "
    "set_wheel_steer_direction show_debug_telemetry use_carsim_road",
    "VehiclePhysicsControl": "use_sweep_wheel_collision",
    "Walker": "blend_pose get_bones get_pose_from_animation hide_pose set_bones show_pose",
    "WeatherParameters": "ClearNight CloudyNight DustStorm HardRainNight MidRainyNight SoftRainNight WetCloudyNight "
    "WetNight dust_storm mie_scattering_scale rayleigh_scattering_scale scattering_intensity",
    "WheelPhysicsControl": "lat_stiff_max_load lat_stiff_value long_stiff_value",
    "World": "apply_color_texture_to_object apply_color_texture_to_objects apply_float_color_texture_to_object "
    "apply_float_color_texture_to_objects apply_textures_to_object apply_textures_to_objects cast_ray "
    "enable_environment_objects get_environment_objects get_names_of_all_objects get_traffic_light_from_opendrive_id "
    "get_traffic_lights_from_waypoint get_traffic_lights_in_junction ground_projection load_map_layer project_point "
    "set_pedestrians_seed unload_map_layer",
    "WorldSettings": "actor_active_distance deterministic_ragdolls max_culling_distance max_substep_delta_time "
    "max_substeps spectator_as_ego substepping tile_stream_distance",
}

carla.Vehicle.bounding_box = carla.Walker.bounding_box = carla.Actor.bounding_box
for name in LATER_CLASSES.split():
    delattr(carla, name)
for owner, names in LATER_MEMBERS.items():
    for name in names.split():
        delattr(getattr(carla, owner), name)

load, tick, wait, apply = (
    carla.Client.load_world,
    carla.World.tick,
    carla.World.wait_for_tick,
    carla.World.apply_settings,
)


def load_world(client, map_name):
    """load_world( (Client)arg1, (str)map_name) -> World"""
    if client.get_world().get_settings().synchronous_mode:
        raise RuntimeError("failed to connect to newly created map")  # as it does after its whole timeout
    return load(client, map_name)


def tick_for_ten_seconds(world, seconds=10.0):
    """tick( (World)arg1 [, (float)seconds=10.0]) -> int"""
    return tick(world, seconds)


carla.Client.load_world, carla.World.tick = load_world, tick_for_ten_seconds
carla.Client.reload_world = lambda client: load_world(client, "")
carla.World.wait_for_tick = lambda world, seconds=10.0: wait(world, seconds)
carla.World.apply_settings = lambda world, settings: apply(world, settings)
