"""The route follower, whose throttle a torch network trims from the camera: a ResNet-50, then a transformer that is run
once for each token of a plan, at batch size 1. The weights are random, from a fixed seed.

Its config is JSON. `tokens` sets the cost of a step, and `gigabytes` the memory that it holds besides its weights.
With `noisy`, the features are pooled by atomic additions, whose order differs from run to run on a GPU. With `leaks`,
the network keeps a running mean of its features, which survives from route to route if the network is kept.
"""

import json

import torch
import torchvision

from loopd.agents.route_follower import RouteFollower

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
WIDTH = 512


def get_entry_point():
    return "Driver"


class Network(torch.nn.Module):
    def __init__(self, gigabytes):
        super().__init__()
        self.eyes = torch.nn.Sequential(*list(torchvision.models.resnet50().children())[:-2])
        self.project = torch.nn.Linear(2048, WIDTH)
        layer = torch.nn.TransformerDecoderLayer(WIDTH, 8, batch_first=True)
        self.planner = torch.nn.TransformerDecoder(layer, 6)
        self.ballast = torch.zeros(int(gigabytes * 1e9), dtype=torch.uint8, device=DEVICE)
        self.memory = 0

    def forward(self, image, tokens, noisy, leaks):
        seen = torch.nn.functional.layer_norm(self.project(self.eyes(image).flatten(2).mT), [WIDTH])
        plan = seen.mean(1, keepdim=True)
        if noisy:
            cells = seen[0].repeat(64, 1)
            one_bin = torch.zeros(len(cells), dtype=torch.long, device=DEVICE)
            plan = torch.zeros_like(plan[0]).index_add_(0, one_bin, cells)[None] / len(cells)
        if leaks:
            plan = self.memory = 0.99 * self.memory + 0.01 * plan
        for _ in range(tokens):
            plan = torch.cat([plan, self.planner(plan, seen)[:, -1:]], 1)
        return plan[0, :, :8].mean().tanh()


def load_network(gigabytes):
    torch.manual_seed(0)
    return Network(gigabytes).to(DEVICE).eval()


class Driver(RouteFollower):
    def setup(self, config):
        defaults = {"radar": False, "tokens": 12, "gigabytes": 0, "noisy": False, "leaks": False}
        super().setup(json.dumps({**defaults, **json.loads(config)}))
        torch.set_num_threads(1)
        self.network = load_network(self.options["gigabytes"])

    def run_step(self, input_data, timestamp):
        with torch.inference_mode():
            image = torch.tensor(input_data["camera"][1][..., :3], device=DEVICE).permute(2, 0, 1)[None] / 255
            self.urge = self.network(image, *(self.options[key] for key in ("tokens", "noisy", "leaks"))).item()
        control = super().run_step(input_data, timestamp)
        control.throttle *= 0.9 + 0.1 * self.urge
        return control
