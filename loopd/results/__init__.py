"""Figures from logs and results files."""
