"""Clips of the agent's forward camera: choosing the ticks, holding their frames, and encoding them."""
