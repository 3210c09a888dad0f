"""Bundles: a run as one zip for a reviewer. This package makes one, and checks one without any other file."""
