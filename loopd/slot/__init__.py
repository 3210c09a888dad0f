"""Making one attempt: a simulator, a model server and a runner, supervised."""
