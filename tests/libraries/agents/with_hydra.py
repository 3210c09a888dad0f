"""A hydra application, which makes a dated output folder and reads its own saved config again."""

import logging
import os
import sys

import hydra
from base import OUT, Base
from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf


def get_entry_point():
    return "Agent"


BUILT = []


@hydra.main(version_base=None, config_path=os.path.join(os.path.dirname(__file__), "conf"), config_name="config")
def build(_):
    saved = OmegaConf.load(f"{HydraConfig.get().runtime.output_dir}/.hydra/config.yaml")
    logging.getLogger(__name__).info("Building %s", saved.net)
    BUILT.append(hydra.utils.instantiate(saved.net))


class Agent(Base):
    def load(self):
        sys.argv[1:] = [f"hydra.run.dir={OUT}/outputs/${{now:%Y-%m-%d}}/${{now:%H-%M-%S}}"]
        build()

    def think(self, speed):
        BUILT[-1](speed)
