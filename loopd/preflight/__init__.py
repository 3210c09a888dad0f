"""All checks before a run. `checks` starts nothing, and `doctor` also starts a simulator."""
