"""Closed-loop driving evaluations on CARLA."""

__version__ = "0.1.0"
