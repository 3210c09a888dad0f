"""Requests to a run's daemon, and the socket that carries them."""
