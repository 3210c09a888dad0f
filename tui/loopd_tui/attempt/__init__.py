"""The widgets of the attempt pane."""
