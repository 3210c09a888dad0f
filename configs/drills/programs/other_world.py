"""Somebody else's simulator, with parked cars and a Traffic Manager. It fails if that manager drives one of them."""

import os
import select
import subprocess
import sys
from pathlib import Path

import carla

PORT, MANAGER_PORT = map(int, sys.argv[1:])
FOLDER = Path(os.environ["LOOPD_DRILL"])


def input_ends_within(seconds: float) -> bool:
    return bool(select.select([sys.stdin], [], [], seconds)[0])


def cars_that_were_driven() -> set[int]:
    client = carla.Client("127.0.0.1", PORT)
    client.set_timeout(30)
    world = client.get_world()
    world.apply_settings(carla.WorldSettings(synchronous_mode=True, fixed_delta_seconds=0.05))
    # Enough cars that the ids of the drill's traffic are among them.
    blueprint = world.get_blueprint_library().filter("vehicle.*")[0]
    cars = [car for place in world.get_map().get_spawn_points() if (car := world.try_spawn_actor(blueprint, place))]
    print("ready", flush=True)
    while not (FOLDER / "leased").exists() and not input_ends_within(0.02):
        pass
    client.get_trafficmanager(MANAGER_PORT).set_synchronous_mode(True)
    (FOLDER / "taken").touch()
    driven = set()
    while not input_ends_within(0.1):
        world.tick()
        driven |= {car.id for car in cars if car.get_control() != carla.VehicleControl()}
    return driven


with subprocess.Popen([sys.executable, "-m", "loopd", "sim", f"--port={PORT}"], stdout=subprocess.PIPE) as simulator:
    try:
        assert simulator.stdout
        simulator.stdout.readline()
        driven = cars_that_were_driven()
    finally:
        simulator.terminate()
print(f"keep the worlds apart: {len(driven)} of the other world's cars were driven", flush=True)
os._exit(bool(driven))  # The client's destructors can abort.
