"""Known incidents, and what loopd must do about each."""
