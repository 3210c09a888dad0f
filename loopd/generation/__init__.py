"""New routes for a town. The worker `routes` makes them; this package prepares its job and supervises it."""
