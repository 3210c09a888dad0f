"""The Textual console: a client of the log and the control socket."""
