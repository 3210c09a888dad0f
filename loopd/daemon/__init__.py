"""Running one run: opening it, scheduling its tasks, and deciding when to stop retrying."""
