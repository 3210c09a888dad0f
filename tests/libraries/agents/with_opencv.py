"""It passes each frame through a file, and leaves its video to be finished at the exit."""

import cv2
import numpy as np
from base import OUT, Base


def get_entry_point():
    return "Agent"


VIDEOS = []


class Agent(Base):
    def load(self):
        VIDEOS.append(cv2.VideoWriter(f"{OUT}/drive.avi", cv2.VideoWriter_fourcc(*"MJPG"), 20, (640, 640)))

    def think(self, speed):
        cv2.imwrite(f"{OUT}/frame.png", np.random.default_rng().integers(0, 255, (640, 640, 3), np.uint8))
        VIDEOS[-1].write(cv2.imread(f"{OUT}/frame.png"))
