"""The run log: its events, its writer and reader, and the fold to run state."""
