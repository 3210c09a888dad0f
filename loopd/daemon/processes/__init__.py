"""Child processes: starting them, finding their trees, ending them, and what they leave to go by."""
