"""What follows from a failure. `policy` decides, with no I/O."""
