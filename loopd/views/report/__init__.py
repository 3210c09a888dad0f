"""The report as tables, plots and a page."""
