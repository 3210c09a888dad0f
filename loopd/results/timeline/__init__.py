"""Who waited for whom, and who gave up when: a run's events as lanes on one time axis, and what went wrong in them."""
