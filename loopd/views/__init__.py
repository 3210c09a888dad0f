"""What the command line and the console both draw, as rich renderables. Views follow files, never the daemon."""
