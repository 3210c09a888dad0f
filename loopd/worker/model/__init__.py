"""Runs a user's agent, in a model server or in the route process. Runners start from `client.open_model`."""
