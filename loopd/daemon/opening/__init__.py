"""Opening a run: starting, resuming or extending it, and detaching from the terminal."""
