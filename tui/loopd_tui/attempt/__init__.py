"""The instruments of the attempt pane."""
