"""What crosses a process boundary. It imports on Python 3.7, with the standard library alone."""
