"""One run's life: opening it, scheduling its tasks, and deciding when to stop trying."""
