"""Pure functions of logs and results."""
