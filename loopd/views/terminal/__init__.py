"""Text for a terminal, which the commands and the console share."""
