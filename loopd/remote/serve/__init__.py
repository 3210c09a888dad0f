"""Model servers that were started by hand: `loopd serve`, and the daemon's end of it."""
