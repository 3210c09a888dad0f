"""Recovery from failures. `policy` makes the decisions, and does no I/O."""
