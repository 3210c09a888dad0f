"""The practice simulator, with a GPU load like that of CARLA's renderer: `python renderer.py PORT GPU PRODUCTS`.

It holds 6 GB of the GPU, and computes PRODUCTS matrix products for each camera image. That is a fixed amount of work,
so an image takes longer when the GPU is shared.
"""

import sys
import time

import torch

from loopd.practice.camera import Camera
from loopd.practice.faults import Faults
from loopd.practice.server import serve

BYTES, SIDE = 6 * 10**9, 4096


def render(matrix: torch.Tensor, products: int) -> None:
    for _ in range(products):
        matrix @ matrix
    torch.cuda.synchronize(matrix.device)


def products_in(seconds: float) -> int:
    """How many products an idle GPU computes in that time."""
    matrix = torch.randn(SIDE, SIDE, dtype=torch.bfloat16, device="cuda")
    render(matrix, 1000)
    began = time.monotonic()
    render(matrix, 1000)
    return round(1000 * seconds / (time.monotonic() - began))


class GpuLoad(Faults):
    def __init__(self, gpu: int, products: int) -> None:
        super().__init__([], None)
        self._matrix = torch.randn(SIDE, SIDE, dtype=torch.bfloat16, device=gpu)
        self._held = torch.zeros(BYTES, dtype=torch.uint8, device=gpu)
        self._products = products

    def measure(self, sensor, world):
        if isinstance(sensor, Camera):
            render(self._matrix, self._products)
        return super().measure(sensor, world)


if __name__ == "__main__":
    port, gpu, products = map(int, sys.argv[1:])
    serve(port, "0.9.16", None, GpuLoad(gpu, products))
