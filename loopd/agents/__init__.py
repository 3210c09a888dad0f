"""Bundled agents, written against the same contract as anyone's."""
