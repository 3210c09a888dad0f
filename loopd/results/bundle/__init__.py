"""A run as one zip for a reviewer: making it, and checking it with nothing else at hand."""
