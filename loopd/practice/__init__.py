"""The practice simulator: a small server that speaks CARLA's wire protocol, so the real clients run with no GPU."""
