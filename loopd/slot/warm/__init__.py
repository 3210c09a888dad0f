"""Proving that a warm agent is clean, by replaying a recorded route."""
