"""Opening a run: a new one, a resume, an extension, and leaving the terminal."""
