"""A run as a growing sample of its tasks: their order, the estimate of the final score, and the race's decisions."""
