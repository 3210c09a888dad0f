"""The route follower, with the GPU load of a vision-language driver of 0.8B parameters.

A vision tower of 300M parameters reads two tiles of 448 × 448 pixels, and a decoder of 0.5B then writes 16 tokens. The
weights are random, so the tokens mean nothing, and the follower drives.
"""

import torch
from transformers import AutoModel, AutoModelForCausalLM, Qwen2Config, ViTConfig

from loopd.agents.route_follower import RouteFollower

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
TILE, TOKENS = 448, 16
TOWER = ViTConfig(
    image_size=TILE,
    patch_size=14,
    hidden_size=1024,
    intermediate_size=4096,
    num_hidden_layers=24,
    num_attention_heads=16,
)
DECODER = Qwen2Config(
    hidden_size=896,
    intermediate_size=4864,
    num_hidden_layers=24,
    num_attention_heads=14,
    num_key_value_heads=2,
    tie_word_embeddings=True,
)


def get_entry_point():
    return "Driver"


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        with torch.device(DEVICE):
            self.tower = AutoModel.from_config(TOWER, dtype=torch.bfloat16)
            self.project = torch.nn.Linear(4 * TOWER.hidden_size, DECODER.hidden_size, dtype=torch.bfloat16)
            self.decoder = AutoModelForCausalLM.from_config(DECODER, dtype=torch.bfloat16)
        self.eval()

    @torch.inference_mode()
    def forward(self, image):
        pixels = torch.tensor(image[..., :3], device=DEVICE).permute(2, 0, 1)[None] / 255
        tiles = torch.cat(torch.nn.functional.interpolate(pixels, (TILE, 2 * TILE)).chunk(2, -1)).bfloat16()
        patches = self.tower(tiles).last_hidden_state[:, 1:]
        prompt = self.project(patches.reshape(1, -1, self.project.in_features))  # Four patches make one token.
        return self.decoder.generate(inputs_embeds=prompt, max_new_tokens=TOKENS, do_sample=False).tolist()


class Driver(RouteFollower):
    def setup(self, config):
        super().setup('{"radar": false}')
        torch.set_num_threads(1)
        self.model = Model()

    def run_step(self, input_data, timestamp):
        assert len(self.model(input_data["camera"][1])[0]) == TOKENS
        return super().run_step(input_data, timestamp)
