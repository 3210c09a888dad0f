"""The console's tabs."""
