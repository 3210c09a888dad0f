"""Finding a town's OpenDRIVE file."""

import os
from pathlib import Path

from loopd import bundled
from loopd.config.settings import Config
from loopd.errors import InputError, did_you_mean


def map_file(town: str, config: Config, maps: Path | None) -> Path:
    """Look in `maps`, or else in `simulator.maps`, or else in the CARLA folder that the runner names."""
    folder, root = maps or config.simulator.maps, config.runner.carla_root or os.environ.get("CARLA_ROOT")
    if folder and not folder.is_dir():
        raise InputError(f"{folder} is not a folder. For the maps, name a folder of <Town>.xodr files.")
    shipped = Path(root).glob("Carla*/Content/Carla/Maps/**/*.xodr") if root else ()
    found = [*bundled.ROUTES.glob("*.xodr"), *sorted(folder.glob("*.xodr") if folder else shipped)]
    files = {file.stem.removesuffix("_Opt"): file for file in found} | {file.stem: file for file in found}
    if town not in files:
        where = f" in {folder or root}" if folder or root else ""
        raise InputError(
            f"--town: there is no map of {town!r}{where}.{did_you_mean(town, files)} The maps are "
            f"{', '.join(sorted(files))}. Give --maps a folder that holds the town's .xodr file."
        )
    return files[town].absolute()
