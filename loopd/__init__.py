"""Closed-loop driving evaluations on CARLA."""

__version__ = "0.2.0"
