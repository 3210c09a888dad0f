"""Code that runs in the user's interpreters: Python 3.7 to 3.12, with only the standard library, numpy and carla."""
